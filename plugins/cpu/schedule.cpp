#include "plugins/cpu/schedule.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "plugins/cpu/pipeline.hpp"
#include "tercet/plugin/memory.hpp"

namespace tercet::cpu {
namespace {

/// Whether all that step `from` writes is for step `to` alone, the next that runs, and `to` reads it row by row.
bool can_feed(const DraftSchedule& draft, std::size_t from, std::size_t to) {
  const auto& [source_time, source] = draft.notes[from];
  const auto& [time, reader] = draft.notes[to];
  if (!source || !reader || !source->dense || !reader->reach) return false;
  const std::size_t buffer = source->output.buffer;
  const BufferLife& life = draft.lives[buffer];
  const bool later_steps_could_read =
      source_time != time && to + 1 < draft.notes.size() && draft.notes[to + 1].time == time;
  return reader->input.buffer == buffer && reader->output.buffer != buffer &&
         std::ranges::count(reader->side_inputs, buffer) == 0 &&
         static_cast<Index>(life.bytes) == source->rows * source->row_bytes && life.last == time &&
         !later_steps_could_read;
}

class PipelineFormer {
 public:
  PipelineFormer(DraftSchedule& draft, int threads)
      : draft_(draft), threads_(threads), kernel_scratch_(static_cast<Index>(draft.scratch_bytes)) {
    earliest_.resize(draft.notes.empty() ? 0 : draft.notes.back().time + 1);
    std::iota(earliest_.begin(), earliest_.end(), 0);
    latest_ = earliest_;
  }

  void form_all() {
    std::vector<std::size_t> run;
    for (std::size_t step = 0; step < draft_.steps.size(); ++step) {
      if (!draft_.steps[step].run) continue;
      if (!run.empty() && !can_feed(draft_, run.back(), step)) divide(std::exchange(run, {}));
      run.push_back(step);
    }
    divide(run);
    for (BufferLife& life : draft_.lives) {
      if (life.first < earliest_.size()) life.first = earliest_[life.first];
      if (life.last < latest_.size()) life.last = latest_[life.last];
    }
  }

 private:
  void divide(std::span<const std::size_t> steps) {
    if (steps.size() < 2) return;
    std::vector<const RowKernel*> stages(steps.size());
    std::ranges::transform(steps, stages.begin(), [&](std::size_t step) { return draft_.notes[step].rows.get(); });
    std::size_t start = 0;
    for (const std::size_t length : choose_pipelines(stages, threads_)) {
      if (length > 1) form(steps.subspan(start, length), std::span(stages).subspan(start, length));
      start += length;
    }
  }

  void form(std::span<const std::size_t> steps, std::span<const RowKernel* const> stages) {
    Pipeline pipeline(stages, steps, threads_, kernel_scratch_);
    draft_.scratch_bytes = std::max<std::size_t>(draft_.scratch_bytes, pipeline.scratch_end());
    draft_.table_bytes += pipeline.table_bytes();
    for (const std::size_t step : steps) draft_.steps[step].run = nullptr;
    draft_.steps[steps.front()].run = std::move(pipeline);
    for (const RowKernel* stage : stages.first(stages.size() - 1)) draft_.lives[stage->output.buffer].bytes = 0;

    // The layers now run at once, so whatever one of them uses is in use during all.
    const std::size_t first = draft_.notes[steps.front()].time;
    const std::size_t last = draft_.notes[steps.back()].time;
    for (std::size_t time = first; time <= last; ++time) {
      earliest_[time] = std::min(earliest_[time], first);
      latest_[time] = last;
    }
  }

  DraftSchedule& draft_;
  int threads_;
  Index kernel_scratch_;
  std::vector<std::size_t> earliest_;
  std::vector<std::size_t> latest_;
};

}  // namespace

Schedule finish_schedule(DraftSchedule draft, int threads) {
  // Whole pages keep one worker's prefetcher out of another's scratch.
  constexpr Index page = 4096;
  draft.scratch_bytes = round_up(draft.scratch_bytes, memory_alignment);
  PipelineFormer(draft, threads).form_all();
  draft.scratch_bytes = round_up(draft.scratch_bytes, page);

  std::vector<BufferLife> lives(draft.arena_buffers.size());
  std::ranges::transform(draft.arena_buffers, lives.begin(), [&](std::size_t buffer) { return draft.lives[buffer]; });
  draft.arena = lay_out_arena(lives, memory_alignment);
  return std::move(static_cast<Schedule&>(draft));
}

}  // namespace tercet::cpu

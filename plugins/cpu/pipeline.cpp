#include "plugins/cpu/pipeline.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "plugins/cpu/machine_model.hpp"
#include "tercet/plugin/memory.hpp"

namespace tercet::cpu {
namespace {

using Clock = std::chrono::steady_clock;
using Stages = std::span<const RowKernel* const>;

constexpr std::size_t max_stages = 8;
using StageRows = std::array<Span, max_stages>;

/// What all windows of a band may take, beside the weights, in the second level cache.
constexpr Index band_bytes = 256 * 1024;
constexpr Index resident_weight_bytes = 512 * 1024;

// The model counts one core's cycles.
constexpr double barrier_cycles = 8000;
/// For a tensor that passes through the arena, where it leaves the cache or changes cores.
constexpr double cycles_per_byte = 0.12;

/// The rows of every stage that go into these rows of the last.
StageRows trace_back(Stages stages, Span rows) {
  StageRows needed{};
  needed[stages.size() - 1] = rows;
  for (std::size_t stage = stages.size() - 1; stage > 0 && needed[stage].size() > 0; --stage) {
    const RowKernel& source = *stages[stage - 1];
    const Span elements = stages[stage]->reach(needed[stage]);
    const auto byte_of = [&](Index element) { return stages[stage]->input.bytes + element * Index{sizeof(float)}; };
    const Index first = std::clamp<Index>(byte_of(elements.begin) / source.row_bytes, 0, source.rows);
    needed[stage - 1] = {first, std::clamp(ceil_div(byte_of(elements.end), source.row_bytes), first, source.rows)};
  }
  return needed;
}

Index total_weight_bytes(Stages stages) {
  Index bytes = 0;
  for (const RowKernel* stage : stages) bytes += stage->weight_bytes;
  return bytes;
}

/// Weights that do not stay in cache are read again for each band, so then bands are as large as they are.
Index count_bands(Stages stages, const StageRows& share) {
  Index bytes = 0;
  for (std::size_t stage = 0; stage + 1 < stages.size(); ++stage)
    bytes += share[stage].size() * stages[stage]->row_bytes;
  const Index bands = ceil_div(bytes, std::max(band_bytes, total_weight_bytes(stages)));
  return std::min(std::max<Index>(bands, 1), ceil_div(share[stages.size() - 1].size(), stages.back()->granule));
}

double modelled_cycles(Stages stages, int threads) {
  const RowKernel& last = *stages.back();
  const double leaving = barrier_cycles + static_cast<double>(last.rows * last.row_bytes) * cycles_per_byte / threads;
  if (stages.size() == 1) {
    return leaving + std::max(last.cycles, static_cast<double>(last.weight_bytes) / weight_bytes_per_cycle) / threads;
  }
  // The largest share, taken from the middle, where it overlaps on both sides.
  const Index size = ceil_div(last.rows, threads);
  const Index start = threads > 2 ? (last.rows - size) / 2 : 0;
  const StageRows share = trace_back(stages, {start, start + size});
  const Index readings = total_weight_bytes(stages) <= resident_weight_bytes ? 1 : count_bands(stages, share);
  double cycles = leaving;
  for (std::size_t index = 0; index < stages.size(); ++index) {
    const RowKernel& stage = *stages[index];
    const auto whole = [&](Index rows) { return static_cast<double>(round_up(rows, stage.granule)); };
    cycles += std::max(stage.cycles * whole(share[index].size()) / whole(stage.rows),
                       static_cast<double>(readings * stage.weight_bytes) / weight_bytes_per_cycle);
  }
  return cycles;
}

}  // namespace

Pipeline::Pipeline(Stages stages, std::span<const std::size_t> steps, int threads, Index scratch_offset)
    : scratch_end_(scratch_offset) {
  const std::size_t count = stages.size();
  const Index shares = std::min<Index>(threads, stages.back()->rows);
  std::array<Index, max_stages> capacity{};
  for (Index thread = 0; thread < shares; ++thread) {
    const Span share = Span{0, stages.back()->rows}.part(thread, shares);
    const StageRows all = trace_back(stages, share);
    const Index bands = count_bands(stages, all);
    std::vector<Turn>& turns = turns_.emplace_back(bands * count);
    StageRows held{};
    for (Index band = 0; band < bands; ++band) {
      // A stage makes only the rows that it does not hold yet, and the stage before it only what those need.
      Span wanted = share.part(band, bands, stages.back()->granule);
      for (std::size_t stage = count; stage-- > 0;) {
        Turn& turn = turns[band * count + stage];
        if (wanted.size() == 0) wanted = held[stage];
        const Index kept = wanted.begin < held[stage].begin ? 0 : std::max<Index>(held[stage].end - wanted.begin, 0);
        // Whole granules, as far as a later band will need them.
        const Index first = wanted.begin + kept;
        const Index rounded = first + round_up(std::max<Index>(wanted.end - first, 0), stages[stage]->granule);
        turn = {{first, std::max({first, wanted.end, std::min(rounded, all[stage].end)})},
                wanted.begin,
                kept,
                wanted.begin - held[stage].begin};
        held[stage] = {wanted.begin, turn.rows.end};
        capacity[stage] = std::max(capacity[stage], held[stage].size());
        if (stage > 0) wanted = trace_back(stages.subspan(stage - 1, 2), turn.rows)[0];
      }
    }
  }
  for (std::size_t stage = 0; stage < count; ++stage) {
    stages_.push_back({stages[stage]->run, stages[stage]->output.buffer, stages[stage]->row_bytes, scratch_end_,
                       steps[stage] - steps[0]});
    if (stage + 1 < count) scratch_end_ += round_up(capacity[stage] * stages[stage]->row_bytes, memory_alignment);
  }
}

std::size_t Pipeline::table_bytes() const { return turns_.size() * turns_.front().size() * sizeof(Turn); }

void Pipeline::operator()(const Frame& frame) const {
  frame.workers.for_each(std::ssize(turns_), [&](Index share, int worker) {
    Frame own = frame;
    if (share != 0) own.times = nullptr;
    run_share(own, turns_[share], worker);
  });
}

void Pipeline::run_share(Frame frame, std::span<const Turn> turns, int worker) const {
  for (auto turn = turns.begin(); turn != turns.end();) {
    frame.windows = {};
    for (const Stage& stage : stages_) {
      frame.windows = {frame.windows[1], {}};
      if (&stage != &stages_.back()) {
        std::byte* const window = frame.scratch<std::byte>(worker) + stage.window_offset;
        if (turn->kept > 0 && turn->kept_from > 0) {
          std::memmove(window, window + turn->kept_from * stage.row_bytes, turn->kept * stage.row_bytes);
        }
        frame.windows[1] = {stage.buffer, window - turn->origin * stage.row_bytes};
      }
      const Clock::time_point start = frame.times != nullptr ? Clock::now() : Clock::time_point();
      if (turn->rows.size() > 0) stage.run(frame, turn->rows, worker);
      if (frame.times != nullptr) {
        // The whole pipeline's time will be added to the first stage.
        const Clock::duration time = Clock::now() - start;
        frame.times[stage.counter] += time;
        frame.times[0] -= time;
      }
      ++turn;
    }
  }
}

std::vector<std::size_t> choose_pipelines(Stages stages, int threads) {
  // For each number of leading stages: their lowest time, and the length of the last group that gives it.
  std::vector<double> lowest(stages.size() + 1);
  std::vector<std::size_t> last_group(stages.size() + 1);
  for (std::size_t end = 1; end <= stages.size(); ++end) {
    for (std::size_t length = 1; length <= std::min(end, max_stages); ++length) {
      const double cycles = lowest[end - length] + modelled_cycles(stages.subspan(end - length, length), threads);
      if (length > 1 && cycles >= lowest[end]) continue;
      lowest[end] = cycles;
      last_group[end] = length;
    }
  }
  std::vector<std::size_t> lengths;
  for (std::size_t end = stages.size(); end > 0; end -= last_group[end]) lengths.push_back(last_group[end]);
  std::ranges::reverse(lengths);
  return lengths;
}

}  // namespace tercet::cpu

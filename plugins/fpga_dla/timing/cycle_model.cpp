#include "plugins/fpga_dla/timing/cycle_model.hpp"

#include <algorithm>
#include <cmath>

#include "plugins/fpga_dla/timing/bus_model.hpp"
#include "plugins/fpga_dla/timing/compute_time.hpp"

namespace tercet::fpga {
namespace {

// Register stages of the RTL, in cycles.
constexpr int fetch_request = 2;
constexpr int fetch_to_start = 1;
constexpr int load_request = 3;
constexpr int load_to_idle = 2;
constexpr int write_queue = 2;

std::int64_t words_of(const Load& load) { return load.words * load.rows * load.planes; }

/// Follows a job's instructions, in the order that they start.
class Timeline {
 public:
  Timeline(const Architecture& architecture, std::size_t instructions)
      : architecture_(architecture), bus_(architecture.memory_latency), finish_(instructions) {
    bus_.fetch(fetch_request, instruction_words(architecture));
  }

  void start(const Instruction& instruction, std::size_t index) {
    double time = bus_.fetch_end() + fetch_to_start;
    if (!instruction.is_compute || instruction.wait) time = std::max(time, end_load());
    if (instruction.is_compute || instruction.wait) time = std::max(time, end_compute());
    bus_.run_until(time);
    if (index + 1 < finish_.size()) bus_.fetch(fetch_request, instruction_words(architecture_));
    if (!instruction.is_compute) {
      bus_.load(load_request, words_of(instruction.load));
      load_ = &finish_[index];
      return;
    }
    const ComputeTime work = compute_time(architecture_, instruction.compute);
    compute_ = &finish_[index];
    *compute_ = std::llround(time + work.last_word);
    writes_ = instruction.compute.to_memory;
    if (writes_) bus_.write(work.first_word + write_queue, work.last_word + write_queue, work.words);
  }

  std::vector<std::int64_t> finish() {
    end_load();
    end_compute();
    return std::move(finish_);
  }

 private:
  double end_load() { return load_ == nullptr ? 0 : *load_ = std::llround(bus_.load_end()) + load_to_idle; }

  double end_compute() {
    if (writes_) *compute_ = std::llround(bus_.write_end());
    return compute_ == nullptr ? 0 : *compute_;
  }

  const Architecture& architecture_;
  BusModel bus_;
  std::vector<std::int64_t> finish_;
  /// The latest of each kind, in `finish_`.
  std::int64_t* load_ = nullptr;
  std::int64_t* compute_ = nullptr;
  bool writes_ = false;
};

}  // namespace

Cost cost_of(const Architecture& architecture, const Instruction& instruction) {
  if (!instruction.is_compute) {
    const std::int64_t words = words_of(instruction.load);
    return {load_request + architecture.memory_latency + words + load_to_idle, words};
  }
  const ComputeTime work = compute_time(architecture, instruction.compute);
  if (!instruction.compute.to_memory) return {work.last_word, 0};
  return {work.last_word + write_queue + architecture.memory_latency, work.words};
}

std::vector<std::int64_t> finish_cycles(const Architecture& architecture, std::span<const Instruction> job) {
  Timeline timeline(architecture, job.size());
  for (std::size_t index = 0; index < job.size(); ++index) timeline.start(job[index], index);
  return timeline.finish();
}

}  // namespace tercet::fpga

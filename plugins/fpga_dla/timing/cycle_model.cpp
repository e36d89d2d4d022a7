#include "plugins/fpga_dla/timing/cycle_model.hpp"

#include <algorithm>
#include <cmath>

#include "plugins/fpga_dla/isa/packing.hpp"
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
constexpr int packing_depth = 1;

int read_depth(const Architecture& architecture) {
  return load_to_idle + (architecture.is_packed() ? packing_depth : 0);
}
int write_depth(const Architecture& architecture) {
  return write_queue + (architecture.is_packed() ? packing_depth : 0);
}

/// The reader takes a word a cycle, also if that is less than a bus word.
std::int64_t reading_cycles(const Load& load, std::int64_t bus_words) {
  return std::max(load.words * load.rows * load.planes, bus_words);
}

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
      const std::int64_t words = bus_words_read(architecture_, instruction.load);
      bus_.load(load_request, words, reading_cycles(instruction.load, words));
      load_ = &finish_[index];
      return;
    }
    const ComputeTime work = compute_time(architecture_, instruction.compute);
    compute_ = &finish_[index];
    *compute_ = std::llround(time + work.last_word);
    writes_ = instruction.compute.to_memory;
    const int depth = write_depth(architecture_);
    if (writes_) bus_.write(work.first_word + depth, work.last_word + depth, work.bus_words);
  }

  std::vector<std::int64_t> finish() {
    end_load();
    end_compute();
    return std::move(finish_);
  }

 private:
  double end_load() {
    return load_ == nullptr ? 0 : *load_ = std::llround(bus_.load_end()) + read_depth(architecture_);
  }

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
    const std::int64_t words = bus_words_read(architecture, instruction.load);
    return {
        load_request + architecture.memory_latency + reading_cycles(instruction.load, words) + read_depth(architecture),
        words};
  }
  const ComputeTime work = compute_time(architecture, instruction.compute);
  if (!instruction.compute.to_memory) return {work.last_word, 0};
  const std::int64_t last_write = std::max(work.last_word, work.first_word + work.bus_words);
  return {last_write + write_depth(architecture) + architecture.memory_latency, work.bus_words};
}

std::int64_t weight_bytes_of(const Architecture& architecture, const Instruction& instruction) {
  const Target target = instruction.load.target;
  if (instruction.is_compute || (target != Target::filters && target != Target::depthwise_filters)) return 0;
  return bus_words_read(architecture, instruction.load) * architecture.bus_bytes;
}

std::vector<std::int64_t> finish_cycles(const Architecture& architecture, std::span<const Instruction> job) {
  Timeline timeline(architecture, job.size());
  for (std::size_t index = 0; index < job.size(); ++index) timeline.start(job[index], index);
  return timeline.finish();
}

}  // namespace tercet::fpga

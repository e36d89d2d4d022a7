#include "plugins/fpga_dla/timing/cycle_model.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace tercet::fpga {
namespace {

// The depths of the RTL's pipelines, in cycles.
constexpr int fetch_overhead = 3;
constexpr int load_overhead = 4;
constexpr int write_overhead = 3;
constexpr int maximum_depth = 14;
constexpr int array_depth = 28;
constexpr int norm_depth = 9;
constexpr int activation_depth = 9;
constexpr int eltwise_depth = 10;
constexpr int pool_maximum_depth = 1;
constexpr int pool_sum_depth = 7;

std::int64_t ceil_divide(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

/// Adds up the time of one block's tiles, given their slots' addresses in order.
class TileTimer {
 public:
  TileTimer(const Architecture& architecture, const Compute& compute)
      : banks_(architecture.buffer_banks),
        steps_(compute.steps()),
        passes_(compute.mode == Mode::direct || compute.mode == Mode::winograd ? architecture.passes() : 1) {}

  void add_slot(std::int64_t address) {
    reads_ = std::max(reads_, ++requests_[address & (banks_ - 1)]);
    if (++slots_ == tile_slots) end_tile();
  }

  std::int64_t finish() {
    if (slots_ > 0) end_tile();
    return cycles_;
  }

 private:
  void end_tile() {
    cycles_ += std::max<std::int64_t>(tile_slots, steps_ * std::max(passes_, reads_));
    requests_ = {};
    slots_ = reads_ = 0;
  }

  int banks_;
  std::int64_t steps_;
  int passes_;
  std::array<int, 32> requests_{};
  int slots_ = 0;
  int reads_ = 0;
  std::int64_t cycles_ = 0;
};

std::int64_t block_cycles(const Architecture& architecture, const Compute& compute) {
  TileTimer timer(architecture, compute);
  if (compute.mode == Mode::winograd) {
    for (int slot = 0; slot < tile_slots; ++slot) timer.add_slot(slot * compute.input_column_stride);
    return timer.finish() * compute.images * compute.height * ceil_divide(compute.width, winograd_outputs);
  }
  for (std::int64_t image = 0; image < compute.images; ++image) {
    for (std::int64_t row = 0; row < compute.height; ++row) {
      const std::int64_t start = image * compute.input_image_stride + row * compute.input_row_stride;
      for (std::int64_t column = 0; column < compute.width; ++column) {
        timer.add_slot(start + column * compute.input_column_stride);
      }
    }
  }
  return timer.finish();
}

int pipeline_depth(const Architecture& architecture, const Compute& compute) {
  int depth = compute.mode == Mode::maximum ? maximum_depth : array_depth + architecture.k_vec;
  if (compute.norm_window != 0) depth += norm_depth;
  if (compute.activation != Activation::bypass) depth += activation_depth;
  if (compute.eltwise != Eltwise::bypass) depth += eltwise_depth;
  if (compute.pool != Pool::bypass) depth += compute.pool == Pool::sum ? pool_sum_depth : pool_maximum_depth;
  if (compute.to_memory) depth += architecture.memory_latency + write_overhead;
  return depth;
}

std::int64_t output_words(const Compute& compute) {
  const std::int64_t planes = compute.blocks * compute.images;
  if (compute.pool == Pool::bypass) return planes * compute.height * compute.width;
  return compute.pool_span == 0 ? planes : planes * compute.height * ceil_divide(compute.width, compute.pool_span);
}

}  // namespace

Cost cost_of(const Architecture& architecture, const Instruction& instruction) {
  if (!instruction.is_compute) {
    const std::int64_t words = instruction.load.words * instruction.load.rows * instruction.load.planes;
    return {words + architecture.memory_latency + load_overhead, words};
  }
  const Compute& compute = instruction.compute;
  return {compute.blocks * block_cycles(architecture, compute) + pipeline_depth(architecture, compute),
          compute.to_memory ? output_words(compute) : 0};
}

std::vector<std::int64_t> finish_cycles(const Architecture& architecture, std::span<const Instruction> job) {
  const int fetch = instruction_words(architecture) + architecture.memory_latency + fetch_overhead;
  std::vector<std::int64_t> finish;
  std::array<std::int64_t, 2> free_at{};
  std::int64_t start = 0;
  for (const Instruction& instruction : job) {
    const int engine = instruction.is_compute;
    start = std::max({start + fetch, free_at[engine], instruction.wait ? free_at[1 - engine] : 0});
    free_at[engine] = start + cost_of(architecture, instruction).cycles;
    finish.push_back(free_at[engine]);
  }
  return finish;
}

}  // namespace tercet::fpga

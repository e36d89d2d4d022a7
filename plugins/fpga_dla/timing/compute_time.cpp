#include "plugins/fpga_dla/timing/compute_time.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace tercet::fpga {
namespace {

// The depths of the RTL's pipelines, in cycles.
constexpr int maximum_depth = 17;
constexpr int array_depth = 35;
constexpr int norm_depth = 10;
constexpr int activation_depth = 9;
constexpr int eltwise_depth = 12;
constexpr int clamp_depth = 2;
constexpr int pool_maximum_depth = 2;
constexpr int pool_sum_depth = 8;

std::int64_t ceil_divide(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

int passes_of(const Architecture& architecture, const Compute& compute) {
  return compute.mode == Mode::direct || compute.mode == Mode::winograd ? architecture.passes() : 1;
}

/// Adds up the time of tiles, given their slots' addresses in order.
class TileTimer {
 public:
  TileTimer(const Architecture& architecture, const Compute& compute)
      : banks_(architecture.buffer_banks), steps_(compute.steps()), passes_(passes_of(architecture, compute)) {
    if (architecture.has_eltwise && compute.eltwise != Eltwise::bypass) {
      operand_reads_ = compute.mode == Mode::winograd ? winograd_outputs : tile_slots;
      if (compute.operand_column_stride == 0) operand_reads_ /= compute.width;
    }
  }

  void add_slot(std::int64_t address) {
    const int requests = ++requests_[address & (banks_ - 1)];
    if (requests > reads_) busiest_banks_ = 0;
    if (requests >= reads_) ++busiest_banks_;
    reads_ = std::max(reads_, requests);
    if (++slots_ == tile_slots) end_tile();
  }

  void end_tile() {
    if (slots_ == 0) return;
    const std::int64_t step = std::max(passes_, reads_);
    const double tile = std::max<double>(tile_slots, steps_ * step + operand_delay());
    if (all_tiles == 0) {
      first_tile = (steps_ - 1) * step + reads_;
      first_tile_in_full = tile;
    }
    all_tiles += tile;
    requests_ = {};
    slots_ = reads_ = 0;
  }

  double all_tiles = 0;
  /// The first tile has no other to keep its distance from.
  std::int64_t first_tile = 0;
  double first_tile_in_full = 0;

 private:
  /// An eltwise operand goes ahead of the feeder in its bank. This is the expected loss, unless the passes hide it.
  double operand_delay() const {
    if (passes_ > reads_) return 0;
    const double chance = static_cast<double>(busiest_banks_) / banks_;
    return std::min<double>(operand_reads_ / (1 + chance), steps_ * reads_) * chance;
  }

  int banks_;
  std::int64_t steps_;
  int passes_;
  double operand_reads_ = 0;
  std::array<int, 32> requests_{};
  int slots_ = 0;
  int reads_ = 0;
  int busiest_banks_ = 0;
};

/// Times one block, or one tile where all are alike.
TileTimer time_tiles(const Architecture& architecture, const Compute& compute) {
  TileTimer timer(architecture, compute);
  if (compute.mode == Mode::winograd) {
    for (int slot = 0; slot < tile_slots; ++slot) timer.add_slot(slot * compute.input_column_stride);
    timer.all_tiles *= compute.images * compute.height * ceil_divide(compute.width, winograd_outputs);
    return timer;
  }
  for (std::int64_t image = 0; image < compute.images; ++image) {
    for (std::int64_t row = 0; row < compute.height; ++row) {
      const std::int64_t start = image * compute.input_image_stride + row * compute.input_row_stride;
      for (std::int64_t column = 0; column < compute.width; ++column) {
        timer.add_slot(start + column * compute.input_column_stride);
      }
    }
  }
  timer.end_tile();
  return timer;
}

bool pools(const Architecture& architecture, const Compute& compute) {
  return architecture.has_pool && compute.pool != Pool::bypass;
}

int pipeline_depth(const Architecture& architecture, const Compute& compute) {
  int depth = maximum_depth;
  if (compute.mode != Mode::maximum) depth = array_depth + architecture.k_vec + passes_of(architecture, compute) - 1;
  if (architecture.has_norm && compute.norm_window != 0) depth += norm_depth;
  if (architecture.has_activation && compute.activation != Activation::bypass) depth += activation_depth;
  if (architecture.has_eltwise && compute.eltwise != Eltwise::bypass) depth += eltwise_depth;
  if (architecture.has_activation && compute.clamp) depth += clamp_depth;
  if (pools(architecture, compute)) depth += compute.pool == Pool::sum ? pool_sum_depth : pool_maximum_depth;
  return depth;
}

std::int64_t output_words(const Architecture& architecture, const Compute& compute) {
  const std::int64_t planes = compute.blocks * compute.images;
  if (!pools(architecture, compute)) return planes * compute.height * compute.width;
  return compute.pool_span == 0 ? planes : planes * compute.height * ceil_divide(compute.width, compute.pool_span);
}

std::int64_t last_tile_outputs(const Compute& compute) {
  if (compute.mode == Mode::winograd) return (compute.width - 1) % winograd_outputs + 1;
  return (compute.images * compute.height * compute.width - 1) % tile_slots + 1;
}

}  // namespace

ComputeTime compute_time(const Architecture& architecture, const Compute& compute) {
  const TileTimer timer = time_tiles(architecture, compute);
  const std::int64_t first_word = timer.first_tile + pipeline_depth(architecture, compute);
  const std::int64_t later_tiles = std::llround(compute.blocks * timer.all_tiles - timer.first_tile_in_full);
  return {first_word, first_word + later_tiles + last_tile_outputs(compute), output_words(architecture, compute)};
}

}  // namespace tercet::fpga

#include "plugins/fpga_dla/timing/compute_time.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "plugins/fpga_dla/isa/packing.hpp"
#include "plugins/fpga_dla/isa/stages.hpp"
#include "tercet/plugin/axes.hpp"

namespace tercet::fpga {
namespace {

// The depths of the RTL's pipelines, in cycles.
constexpr int maximum_depth = 17;
constexpr int array_depth = 35;
constexpr int gain_depth = 7;
constexpr int narrowing_depth = 1;
/// Beyond what the list of stages gives Pool.
constexpr int pool_sum_depth = 6;

int passes_of(const Architecture& architecture, const Compute& compute) {
  return compute.is_dense() ? architecture.passes() : 1;
}

std::int64_t tile_outputs(const Architecture& architecture, const Compute& compute) {
  return compute.mode == Mode::vector ? 1 : compute.mode == Mode::winograd ? winograd_outputs : architecture.tile_slots;
}

/// Adds up the time of tiles, given their slots' addresses in order.
class TileTimer {
 public:
  TileTimer(const Architecture& architecture, const Compute& compute)
      : tile_slots_(architecture.tile_slots),
        banks_(architecture.buffer_banks),
        steps_(compute.steps()),
        passes_(passes_of(architecture, compute)) {
    if (compute.eltwise != Eltwise::bypass) {
      operand_reads_ = static_cast<double>(tile_outputs(architecture, compute));
      if (compute.operand_column_stride == 0) operand_reads_ /= compute.width;
    }
  }

  void add_slot(std::int64_t address) {
    const int requests = ++requests_[address & (banks_ - 1)];
    if (requests > reads_) busiest_banks_ = 0;
    if (requests >= reads_) ++busiest_banks_;
    reads_ = std::max(reads_, requests);
    if (++slots_ == tile_slots_) end_tile();
  }

  void end_tile() {
    if (slots_ == 0) return;
    const std::int64_t step = std::max(passes_, reads_);
    const double tile = std::max<double>(tile_slots_, steps_ * step + operand_delay());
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

  int tile_slots_;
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
  if (compute.spreads_over_slots()) {
    for (int slot = 0; slot < architecture.tile_slots; ++slot) timer.add_slot(slot * compute.input_column_stride);
    timer.all_tiles *= compute.images * compute.height * ceil_div(compute.width, tile_outputs(architecture, compute));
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

int pipeline_depth(const Architecture& architecture, const Compute& compute) {
  int depth = maximum_depth;
  if (compute.mode != Mode::maximum) {
    const int elements = architecture.k_vec / architecture.products_per_multiplier;
    depth = array_depth + elements + passes_of(architecture, compute) - 1 + (architecture.is_binary() ? gain_depth : 0);
  }
  // The tiler takes a cycle for each slot of the first tile, and a vector's slots are added one a cycle.
  depth += architecture.tile_slots - winograd_inputs + (compute.mode == Mode::vector ? architecture.tile_slots - 1 : 0);
  if (architecture.is_narrow()) depth += narrowing_depth;
  return depth + stage_cycles(compute) + (compute.pool == Pool::sum ? pool_sum_depth : 0);
}

/// Takes all blocks to lie in memory as the first few do.
std::int64_t bus_words_written(const Architecture& architecture, const Compute& compute) {
  std::int64_t rows = compute.height - (compute.softmax_lanes != 0 ? 1 : 0);
  std::int64_t columns = compute.permute_words != 0 ? compute.permute_words : compute.width;
  if (compute.pool != Pool::bypass) {
    columns = compute.pool_span == 0 ? 1 : ceil_div(columns, compute.pool_span);
    if (compute.pool_span == 0) rows = 1;
  }
  if (!architecture.is_packed()) return compute.blocks * compute.images * rows * columns;
  const std::int64_t size = architecture.feature_bytes() / architecture.unit_bytes();
  const std::int64_t run = compute.output_column_stride == size ? columns : 1;
  const std::int64_t blocks = std::min<std::int64_t>(compute.blocks, 8);
  BusWordCounter counter(architecture);
  for (std::int64_t plane = 0; plane < blocks * compute.images; ++plane) {
    const std::int64_t start = compute.output + plane / compute.images * compute.output_block_stride +
                               plane % compute.images * compute.output_image_stride;
    for (std::int64_t row = 0; row < rows; ++row) {
      for (std::int64_t column = 0; column < columns; column += run) {
        counter.add(start + row * compute.output_row_stride + column * compute.output_column_stride, run * size);
      }
    }
  }
  return counter.count() * compute.blocks / blocks;
}

std::int64_t last_tile_outputs(const Architecture& architecture, const Compute& compute) {
  const std::int64_t rows = compute.spreads_over_slots() ? 1 : compute.images * compute.height;
  return (rows * compute.width - 1) % tile_outputs(architecture, compute) + 1;
}

}  // namespace

ComputeTime compute_time(const Architecture& architecture, const Compute& instruction) {
  const Compute compute = as_built(architecture, instruction);
  const TileTimer timer = time_tiles(architecture, compute);
  const std::int64_t first_word = timer.first_tile + pipeline_depth(architecture, compute);
  const std::int64_t later_tiles = std::llround(compute.blocks * timer.all_tiles - timer.first_tile_in_full);
  ComputeTime time{first_word, first_word + later_tiles + last_tile_outputs(architecture, compute),
                   compute.to_memory ? bus_words_written(architecture, compute) : 0};
  if (compute.softmax_lanes != 0 || compute.permute_words != 0) {
    // Nothing leaves during the first row, and the last to be permuted leaves after its end.
    time.first_word += (time.last_word - first_word) / (compute.blocks * compute.images * compute.height);
    time.last_word += std::max<std::int64_t>(compute.permute_words - 1, 0);
  }
  return time;
}

}  // namespace tercet::fpga

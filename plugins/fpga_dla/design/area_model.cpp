#include "plugins/fpga_dla/design/area_model.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <span>

#include "tercet/plugin/axes.hpp"

// An adder takes a LUT for each bit. The other coefficients are taken from `luts_by_module` in the images' records.
namespace tercet::fpga {
namespace {

/// One way to use a block RAM, or LUTs as a RAM.
struct RamShape {
  int rows;
  int bits;
  /// What Yosys weighs it with.
  int cost;
  double blocks;
  int luts = 0;
};

struct Fabric {
  /// LUTs for each bit of a multiplexer's inputs after the first.
  double choice;
  /// How many of its LUTs do the work of one with six inputs, in shifters and other mixed logic.
  double logic;
  /// Of the wider of a multiplier's operands.
  int operand_bits;
  std::span<const RamShape> shapes;
};

constexpr RamShape ecp5_shapes[] = {{16, 4, 4, 0, 6},  {512, 36, 128, 1}, {1024, 18, 128, 1}, {2048, 9, 128, 1},
                                    {4096, 4, 128, 1}, {8192, 2, 128, 1}, {16384, 1, 128, 1}};
constexpr RamShape ultrascale_plus_shapes[] = {{32, 14, 16, 0, 8},   {64, 7, 16, 0, 8},   {512, 36, 129, 0.5},
                                               {1024, 18, 129, 0.5}, {2048, 9, 129, 0.5}, {4096, 9, 257, 1},
                                               {8192, 4, 257, 1},    {16384, 2, 257, 1},  {32768, 1, 257, 1}};
constexpr Fabric ecp5{.choice = 0.9, .logic = 1.27, .operand_bits = 18, .shapes = ecp5_shapes};
constexpr Fabric ultrascale_plus{.choice = 0.45, .logic = 1, .operand_bits = 27, .shapes = ultrascale_plus_shapes};

// In LUTs of six inputs.
constexpr double control = 3000;
constexpr double accumulator = 270, winograd_output = 450;
constexpr double quantiser_bit = 5.4, maximum_bit = 3.8, winograd_input_bit = 2.9;
/// For each lane.
constexpr double rounding = 270, multiply_add = 550, norm = 850, clamp = 95, pool = 525, softmax = 670;

class Tally {
 public:
  Tally(const Architecture& architecture, const Fabric& fabric) : a_(architecture), fabric_(fabric) {
    add_logic(control);
    add_ram(3, a_.counted_layers, 32);
    add_buffer();
    add_feeder();
    add_filters();
    add_dot_products();
    add_lanes();
    add_bus();
  }

  Resources total(Family family) const { return {family, std::llround(luts_), dsp_blocks_, block_rams_}; }

 private:
  void add_logic(double luts) { luts_ += fabric_.logic * luts; }
  void add_multiplexer(double bits, double inputs) { luts_ += bits * fabric_.choice * (inputs - 1); }
  void add_rotator(double bits, int places) { add_multiplexer(bits * std::log2(places) / 2, 4); }

  /// In the shape that Yosys takes. Cells that are stacked in depth need a multiplexer, which it weighs too.
  void add_ram(int copies, int rows, int bits) {
    const auto stack = [&](const RamShape& shape) { return ceil_div(rows, shape.rows); };
    const auto cells = [&](const RamShape& shape) { return stack(shape) * ceil_div(bits, shape.bits); };
    const RamShape best = std::ranges::min(
        fabric_.shapes, {}, [&](const RamShape& shape) { return 2 * shape.cost * cells(shape) + bits * stack(shape); });
    block_rams_ += copies * cells(best) * best.blocks;
    luts_ += copies * cells(best) * best.luts;
    add_multiplexer(copies * bits, stack(best));
  }

  int word_bits() const { return a_.c_vec * a_.stored_feature_bits(); }

  /// Each slot and the eltwise operand read from any bank, and each bank has two writers.
  void add_buffer() {
    constexpr int address_bits = 16;
    const int readers = a_.tile_slots + 1;
    add_ram(a_.buffer_banks, a_.buffer_words / a_.buffer_banks, word_bits());
    add_multiplexer(readers * word_bits(), a_.buffer_banks);
    add_multiplexer(a_.buffer_banks * address_bits, readers);
    luts_ += a_.buffer_banks * (word_bits() + address_bits);
  }

  void add_feeder() {
    const double feature_bit = quantiser_bit + (a_.has_winograd() ? winograd_input_bit : 0);
    add_logic(a_.tile_slots * (a_.c_vec * a_.feature_bits * feature_bit + word_bits() * maximum_bit));
  }

  /// All slots take one cache's weights, unless a mode gives each its own.
  void add_filters() {
    const int bits = a_.c_vec * a_.weight_bits;
    add_ram(a_.k_vec * a_.tile_slots, a_.filter_lines * a_.passes(), bits);
    add_multiplexer(a_.k_vec * bits, a_.tile_slots);
    if (a_.has_winograd() || a_.has_recurrent) luts_ += a_.k_vec * a_.tile_slots * bits;
  }

  void add_dot_products() {
    const int product_bits = a_.feature_bits + a_.weight_bits;
    const int sums = a_.k_vec * a_.passes();
    luts_ += a_.k_vec * a_.tile_slots * (a_.c_vec - 1) * (product_bits + 3);
    add_logic(sums * a_.tile_slots * accumulator);
    if (a_.has_winograd()) {
      add_logic(sums * winograd_output);
    } else {
      add_multiplexer(sums * accumulator_bits, a_.tile_slots);
    }
    if (a_.is_binary()) {
      luts_ += a_.multipliers() * a_.feature_bits;
    } else {
      add_multipliers(product_bits);
    }
  }

  /// Products that share a multiplier overlap, and logic multiplies those bits again.
  void add_multipliers(int product_bits) {
    const int multipliers = a_.multipliers() / a_.products_per_multiplier;
    const int overlap = std::max(product_bits - a_.weight_spacing(), 1);
    const int operand_bits = a_.products_per_multiplier > 1 ? wide_operand_bits : a_.weight_bits;
    dsp_blocks_ += multipliers * ceil_div(operand_bits, fabric_.operand_bits);
    luts_ += (a_.multipliers() - multipliers) * (overlap * overlap + 2 * product_bits);
    // The reader and the array each multiply a line's number by the passes.
    if (!std::has_single_bit(static_cast<unsigned>(a_.passes()))) dsp_blocks_ += 2;
  }

  void add_lanes() {
    const auto add = [&](bool is_built, double luts, int multipliers) {
      if (!is_built) return;
      add_logic(a_.c_vec * luts);
      dsp_blocks_ += a_.c_vec * multipliers;
    };
    add(true, accumulator_bits + rounding, 0);
    add(a_.is_binary(), multiply_add, 1);
    add(a_.has_norm, norm, 1);
    add(a_.has_activation, multiply_add + clamp, 1);
    add(a_.has_eltwise, multiply_add, 1);
    add(a_.has_pool, pool, 1);
    add(a_.has_softmax, softmax, 3);
    add_ram(a_.bias_words() - (a_.has_activation ? 0 : 1), a_.bias_entries, a_.c_vec * lane_bits);
    if (a_.has_activation) add_ram(2 * a_.c_vec, table_entries, lane_bits);
    if (a_.has_permute) {
      add_ram(a_.c_vec, 2 * a_.c_vec, lane_bits);
      add_rotator(2 * a_.c_vec * lane_bits, a_.c_vec);
    }
  }

  void add_bus() {
    constexpr int address_bits = 32;
    add_ram(1, write_queue_words, address_bits + word_bits());
    if (a_.is_packed()) add_rotator(2 * 8 * (a_.word_bytes() + a_.bus_bytes), 2 * a_.bus_bytes / a_.unit_bytes());
  }

  const Architecture& a_;
  const Fabric& fabric_;
  double luts_ = 0;
  std::int64_t dsp_blocks_ = 0;
  double block_rams_ = 0;
};

}  // namespace

Resources modelled_resources(const Architecture& architecture, Family family) {
  return Tally(architecture, family == Family::ecp5 ? ecp5 : ultrascale_plus).total(family);
}

double block_ram_kilobytes(Family family) { return family == Family::ecp5 ? 2.25 : 4.5; }

}  // namespace tercet::fpga

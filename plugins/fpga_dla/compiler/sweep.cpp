#include "plugins/fpga_dla/compiler/sweep.hpp"

#include <algorithm>

#include "tercet/plugin/axes.hpp"

namespace tercet::fpga {

std::int64_t Sweep::tap_columns(Mode as) const {
  return as == Mode::winograd ? ceil_div(columns.taps, winograd_taps) : columns.taps;
}

std::int64_t Sweep::filter_slots(const Architecture& architecture, Mode as) const {
  if (as == Mode::maximum) return 0;
  if (as == Mode::vector) return round_up(depth, architecture.tile_slots);
  return depth * rows.taps * tap_columns(as) * (as == Mode::winograd ? winograd_inputs : 1) * (twice ? 2 : 1);
}

std::int64_t Sweep::least_words() const {
  const std::int64_t window =
      std::min(rows.span(row_group()), input.height) * std::min(columns.span(column_group()), input.width);
  return (needs_all_blocks() ? blocks : 1) * (depth * window + (operand ? pool_span() : 0));
}

std::int64_t longest_sum(const Architecture& architecture) {
  if (!architecture.is_binary()) return architecture.filter_slots();
  // Binary weights cannot be scaled down to keep a sum from wrapping.
  const int spare_bits = accumulator_bits - 2 - accumulator_fraction - lane_bits - architecture.weight_shift();
  return std::min(architecture.filter_slots(), (1 << spare_bits) / architecture.c_vec) / 2;
}

bool fits(const Architecture& architecture, const Sweep& sweep) {
  return sweep.filter_slots(architecture, sweep.mode) <= longest_sum(architecture) &&
         std::max(sweep.rows.taps, sweep.columns.taps) < 1 << Compute::tap_rows_bits &&
         sweep.least_words() <= architecture.buffer_words / 2;
}

}  // namespace tercet::fpga

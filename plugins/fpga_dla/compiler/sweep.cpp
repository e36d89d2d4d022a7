#include "plugins/fpga_dla/compiler/sweep.hpp"

#include <algorithm>

#include "tercet/plugin/axes.hpp"

namespace tercet::fpga {

std::int64_t Sweep::tap_columns(Mode as) const {
  return as == Mode::winograd ? ceil_div(columns.taps, winograd_taps) : columns.taps;
}

std::int64_t Sweep::filter_slots(Mode as) const {
  if (as == Mode::maximum) return 0;
  return depth * rows.taps * tap_columns(as) * (as == Mode::winograd ? tile_slots : 1);
}

std::int64_t Sweep::least_words() const {
  const std::int64_t window = std::min(rows.span(), input.height) * std::min(columns.span(pool_span()), input.width);
  return (needs_all_blocks() ? blocks : 1) * (depth * window + (operand ? pool_span() : 0));
}

bool fits(const Architecture& architecture, const Sweep& sweep) {
  return sweep.filter_slots(sweep.mode) <= tile_slots * architecture.filter_lines &&
         std::max(sweep.rows.taps, sweep.columns.taps) < 1 << Compute::tap_rows_bits &&
         sweep.least_words() <= architecture.buffer_words / 2;
}

}  // namespace tercet::fpga

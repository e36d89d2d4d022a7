#include "plugins/fpga_dla/emulator/crossbar.hpp"

#include <atomic>
#include <span>
#include <vector>

#include "tercet/plugin/parallel.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plugins/fpga_dla/emulator/crossbar.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

// Plain loops, which the compiler vectorises for each instruction set.
HWY_BEFORE_NAMESPACE();
namespace tercet::fpga::HWY_NAMESPACE {
namespace {

/// Each function here changes a row of words, and tells whether a result overflowed.
using Row = std::span<Half>;

bool apply_norm(const Compute& compute, Row row, std::vector<std::uint64_t>& squares) {
  squares.assign(row.size() + 2 * norm_radius, 0);
  for (std::size_t lane = 0; lane < row.size(); ++lane) {
    const double x = value_of(row[lane]);
    squares[norm_radius + lane] = static_cast<std::int64_t>(x * x * power_of_two(norm_fraction));
  }
  Rounder round;
  for (std::size_t lane = 0; lane < row.size(); ++lane) {
    std::uint64_t sum = 0;
    for (int d = 0; d <= 2 * norm_radius; ++d) sum += squares[lane + d] & -(compute.norm_window >> d & 1);
    row[lane] = round(sum, compute.norm_exponent);
  }
  return round.overflowed();
}

bool apply_slopes(const Half* slopes, std::size_t lanes, Row row) {
  Rounder round;
  for (std::size_t first = 0; first < row.size(); first += lanes) {
    for (std::size_t lane = 0; lane < lanes; ++lane) {
      const Half x = row[first + lane];
      const double slope = value_of(slopes[lane]);
      row[first + lane] = round(value_of(x) * (x >= half_sign ? slope : 1));
    }
  }
  return round.overflowed();
}

bool apply_table(const OnChip& chip, std::size_t lanes, Row row) {
  constexpr int steps = 1 << (16 - table_index_bits);
  Rounder round;
  for (std::size_t place = 0; place < row.size(); ++place) {
    const std::size_t lane = place & (lanes - 1);
    const int entry = row[place] / steps;
    const double fraction = static_cast<double>(row[place] % steps) / steps;
    row[place] = round(value_of(chip.table_bases(entry)[lane]) + value_of(chip.table_slopes(entry)[lane]) * fraction);
  }
  return round.overflowed();
}

bool apply_eltwise(const OnChip& chip, const Compute& compute, const RowPlace& place, std::size_t lanes, Row row) {
  const std::int64_t start = compute.operand + place.block * compute.operand_block_stride +
                             place.image * compute.operand_image_stride + place.row * compute.operand_row_stride;
  const bool adds = compute.eltwise == Eltwise::add;
  Rounder round;
  for (std::int64_t column = 0; column < compute.width; ++column) {
    const Half* const operand = chip.features(start + column * compute.operand_column_stride);
    const Row word = row.subspan(column * lanes, lanes);
    for (std::size_t lane = 0; lane < lanes; ++lane) {
      const double x = value_of(word[lane]);
      const double o = value_of(operand[lane]);
      word[lane] = round(adds ? x + o : x * o);
    }
  }
  return round.overflowed();
}

bool apply_blocks(const OnChip& chip, const Compute& compute, const Slab& slab, std::int64_t first, std::int64_t end) {
  const std::size_t lanes = chip.architecture().c_vec;
  std::vector<std::uint64_t> squares;
  bool overflowed = false;
  for (std::int64_t index = first; index < end; ++index) {
    const RowPlace place = place_of(compute, slab, index);
    const Row row(slab.results + index * compute.width * lanes, compute.width * lanes);
    if (compute.norm_window != 0) overflowed |= apply_norm(compute, row, squares);
    if (compute.activation == Activation::slope) {
      overflowed |= apply_slopes(chip.slopes(compute.bias_entry + place.block), lanes, row);
    }
    if (compute.activation == Activation::table) overflowed |= apply_table(chip, lanes, row);
    if (compute.eltwise != Eltwise::bypass) overflowed |= apply_eltwise(chip, compute, place, lanes, row);
    if (compute.clamp) {
      for (Half& x : row) x = smaller(larger(x, compute.clamp_low), compute.clamp_high);
    }
  }
  return overflowed;
}

}  // namespace
}  // namespace tercet::fpga::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercet::fpga {

HWY_EXPORT(apply_blocks);

bool run_crossbar(const OnChip& chip, const Compute& compute, const Slab& slab) {
  constexpr std::size_t least_values_per_task = 4096;
  const std::size_t row_size = compute.width * chip.architecture().c_vec;
  std::atomic<bool> overflowed = false;
  for_ranges(slab.blocks * slab.rows, 1 + least_values_per_task / row_size, [&](std::int64_t first, std::int64_t end) {
    if (HWY_DYNAMIC_DISPATCH(apply_blocks)(chip, compute, slab, first, end)) overflowed = true;
  });
  return overflowed;
}

}  // namespace tercet::fpga
#endif

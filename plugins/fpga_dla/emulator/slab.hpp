#pragma once

#include <cstdint>

#include "plugins/fpga_dla/isa/half.hpp"
#include "plugins/fpga_dla/isa/instruction.hpp"

namespace tercet::fpga {

inline constexpr int max_slab_blocks = 8;

/// The results of a run of a compute's positions: the same whole rows of some blocks. Rows count on across images.
struct Slab {
  std::int64_t first_block = 0;
  std::int64_t blocks = 0;
  std::int64_t first_row = 0;
  std::int64_t rows = 0;
  /// By block, row, column and lane.
  Half* results = nullptr;
};

/// Where a row of positions is.
struct RowPlace {
  std::int64_t block = 0;
  std::int64_t image = 0;
  std::int64_t row = 0;
};

/// `index` counts the slab's rows on across its blocks.
inline RowPlace place_of(const Compute& compute, const Slab& slab, std::int64_t index) {
  const std::int64_t row = slab.first_row + index % slab.rows;
  return {slab.first_block + index / slab.rows, row / compute.height, row % compute.height};
}

}  // namespace tercet::fpga

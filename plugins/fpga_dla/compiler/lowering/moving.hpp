#pragma once

#include "plugins/fpga_dla/compiler/lowering/arrangement.hpp"

namespace tercet::fpga {

inline bool is_part_of(Digit part, Digit whole) {
  return whole.weight <= part.weight && part.weight < whole.size * whole.weight;
}

/// Copies x once. Position digits that are parts of `channel` go to the blocks, and the rest are sorted. With
/// `swapped`, the permute block also exchanges the lanes with that position digit; past the end, with none.
Arrangement moved(SweepBuilder& builder, Arrangement x, Digit channel, std::optional<std::size_t> swapped);

}  // namespace tercet::fpga

#pragma once

#include "plugins/cpu/simd/winograd.hpp"

// The products of F(4 x 4, 3 x 3) from filters that are transformed in registers as they are read. On a map of a few
// tiles each weight is used so seldom that fetching it is the cost, and raw filters are a quarter of the size.
namespace tercet::cpu {

inline constexpr WinogradTile raw_filter_tile{6, 3};
/// With six planes for each, their sums fill the registers of a processor that has 32.
inline constexpr Index raw_filter_tiles = 4;

struct RawFilterProduct {
  /// As [vector of channels][plane][tile][lane].
  const float* inputs;
  /// For one vector of output channels, as [channel][tap][lane]. What follows them is prefetched.
  const float* filters;
  Index channels;
  /// As [plane][tile][lane].
  float* outputs;
};
void multiply_raw_filters(const RawFilterProduct& product);

}  // namespace tercet::cpu

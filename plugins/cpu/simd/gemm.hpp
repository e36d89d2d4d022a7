#pragma once

#include <cstddef>

#include "plugins/cpu/simd/arithmetic.hpp"

namespace tercet::cpu {

/// Memory to bring into cache while a kernel computes: the weights that come next.
struct Lookahead {
  const void* start = nullptr;
  Index bytes = 0;
};

/// C = A * B for one panel of B. Every convolution and matrix product comes down to this.
/// A is read where it lies, through offsets, so a convolution needs no unfolded copy of its input.
struct PanelProduct {
  /// A's element (i, k) is `a[row_offsets[i] + depth_offsets[k]]`.
  const float* a;
  const Index* row_offsets;
  const Index* depth_offsets;
  /// `depth` rows, each of `columns` elements padded to whole vectors: at most `panel_vectors` of them.
  const float* b;
  float* c;
  Index c_stride;
  Index rows;
  Index columns;
  Index depth;
  /// Adds to what C holds.
  bool accumulate = false;
  Finish finish{};
  Lookahead next{};
  /// Unless it is plain, A's rows are from `scale_rows`, B is from `scale_panel`, and `depth_offsets` is not read.
  Arithmetic arithmetic = Arithmetic::plain;
  /// As `scale_rows` found. Paired floats would turn every infinity into NaN, so they are then multiplied one by one.
  bool finite = true;
};

void multiply_panel(const PanelProduct& product);

}  // namespace tercet::cpu

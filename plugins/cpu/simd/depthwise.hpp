#pragma once

#include "plugins/cpu/simd/finish.hpp"

namespace tercet::cpu {

/// One output row of a depthwise convolution over at least a vector of channels, which lie innermost.
struct DepthwiseRow {
  /// The first input row under the window, at its first pixel.
  const float* x;
  Index row_stride;
  Index pixel_stride;
  Index width;
  Index pad_left;
  /// The window's rows that lie inside the input, as [row][column][channel].
  const float* weights;
  /// From one tap to the next.
  Index weight_stride;
  Index kernel_rows;
  Index kernel_columns;
  Index stride;
  Index channels;
  float* out;
  Index out_stride;
  Index out_width;
  Finish finish;
};

/// Whether `convolve_depthwise_row` has a kernel for this window.
constexpr bool has_depthwise_kernel(Index kernel_columns, Index stride) {
  return ((kernel_columns == 3 || kernel_columns == 5) && stride <= 2) || (kernel_columns == 7 && stride == 1);
}

void convolve_depthwise_row(const DepthwiseRow& row);

}  // namespace tercet::cpu

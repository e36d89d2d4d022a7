#pragma once

#include <span>

#include "plugins/cpu/simd/finish.hpp"

namespace tercet::cpu {

/// One line of a depthwise convolution's output.
struct DepthwiseLine {
  /// The first input row under the window, at its first pixel.
  const float* x;
  /// The window's rows that lie inside the input, as [row][member of the group][column][channel].
  const float* weights;
  Index kernel_rows;
  float* out;
  const float* residual;
};

/// A few lines, with the channels innermost. Lines that follow each other share input
/// rows, which are then read from the first level cache.
struct DepthwiseLines {
  std::span<const DepthwiseLine> lines;
  Index row_stride;
  Index pixel_stride;
  Index width;
  Index pad_left;
  /// From one tap to the next.
  Index weight_stride;
  Index kernel_columns;
  Index stride;
  Index channels;
  Index out_stride;
  Index out_width;
  /// Each channel reads all of its group. A vector holds whole groups.
  Index group_size;
  /// Each line has a residual of its own.
  Finish finish;
};

/// Whether `convolve_depthwise` has a kernel for this window.
inline bool has_depthwise_kernel(Index kernel_columns, Index stride, Index channels, Index group_size) {
  const bool is_usual = group_size == 1 && channels >= vector_unit().lanes;
  return stride == 1 || (stride == 2 && (kernel_columns == 3 || is_usual));
}

void convolve_depthwise(const DepthwiseLines& job);

}  // namespace tercet::cpu

#pragma once

#include "plugins/cpu/simd/gemm.hpp"

// Exact sums of u8 codes times i8 weights. Both come in quads: four terms of a sum in one 32-bit word.
namespace tercet::cpu {

inline constexpr Index quad = 4;

/// Where a kernel puts clamp(round(sum * scale + bias) + zero_point, low, high), with a scale and a bias for each
/// column.
struct CodeOutput {
  std::uint8_t* start = nullptr;
  Index stride = 0;
  const float* scales = nullptr;
  const float* biases = nullptr;
  int zero_point = 0;
  std::uint8_t low = 0;
  std::uint8_t high = 0;
};

/// sums = (A - zero_point) * B for one panel of B.
struct CodeProduct {
  /// A's quad (i, k) starts at `a[row_offsets[i] + depth_offsets[k]]`.
  const std::uint8_t* a;
  const Index* row_offsets;
  const Index* depth_offsets;
  int zero_point;
  /// `depth` rows of quads, and the sum of each column. Like the rows of `sums`, they are padded to whole vectors.
  const std::int32_t* b;
  const std::int32_t* column_sums;
  std::int32_t* sums;
  Index rows;
  Index columns;
  Index depth;
  Lookahead next{};
  /// If it has a start, it is written in place of `sums`. Only for kernels that `make_codes`.
  CodeOutput codes{};
};

/// The pixels of a line that the depthwise kernel takes at once. It may read and write this many, less one, too far.
inline constexpr Index depthwise_strip = 8;

/// Part of a line of a depthwise convolution, whose input has four lines in each quad.
struct DepthwiseQuads {
  /// Tap t of a pixel and a channel is `x[pixel * pixel_step + tap_offsets[t] + channel]`.
  const std::int32_t* x;
  Index pixel_step;
  const Index* tap_offsets;
  Index taps;
  int zero_point;
  /// As [tap][channel], and the sum of each channel's. Like the pixels of `sums`, they are padded to whole vectors.
  const std::int32_t* weights;
  Index weight_stride;
  const std::int32_t* weight_sums;
  std::int32_t* sums;
  Index sums_stride;
  Index pixels;
  Index channels;
};

struct CodeKernels {
  void (*multiply)(const CodeProduct&);
  void (*convolve)(const DepthwiseQuads&);
  bool make_codes = false;
};
/// Those for this processor. It asks the processor, so call it once for a layer.
CodeKernels code_kernels();

}  // namespace tercet::cpu

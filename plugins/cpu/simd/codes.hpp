#pragma once

#include <array>

#include "plugins/cpu/simd/finish.hpp"
#include "tercet/plugin/integer_product.hpp"

// Making, reading and moving codes of 8 bits.
namespace tercet::cpu {

/// A block of an IntegerProduct's sums, whose rows are padded to whole vectors, and what it is to become.
struct SumsBlock {
  const std::int32_t* sums;
  Index sums_stride;
  Index rows;
  Index columns;
  const float* scales;
  const float* biases;
};
void scale_sums(const SumsBlock& block, float* out, Index out_stride);
/// `residual` may be null.
void requantize(const SumsBlock& block, const Requantization& how, const std::uint8_t* residual, Index residual_stride,
                std::uint8_t* out, Index out_stride);
/// sums[row][column] -= row_sums[row * lanes] * zero_points[column], on rows of `width`, which is whole vectors.
void remove_zero_points(std::int32_t* sums, Index rows, Index width, const std::int32_t* row_sums,
                        const std::int32_t* zero_points);

/// The step of a Quantize or a Dequantize.
struct CodeStep {
  float scale;
  int zero_point;
  bool is_signed;
};
void quantize_floats(const float* from, std::uint8_t* to, Index count, CodeStep step);
void dequantize_codes(const std::uint8_t* from, float* to, Index count, CodeStep step);

/// Makes a quad of the same place in four lines. `to` is dense, and needs room for four vectors beyond its end.
struct FourLines {
  /// A null one is all `fill`.
  std::array<const std::uint8_t*, 4> lines;
  std::uint8_t fill;
  Index pixel_stride;
  Index pixels;
  Index channels;
  std::int32_t* to;
};
void interleave_lines(const FourLines& lines);
/// Three planes, `plane_stride` apart, as pixels.
void interleave_colours(const std::uint8_t* from, Index plane_stride, std::uint8_t* to, Index pixels);

/// The largest code of each channel in a window.
struct CodeWindow {
  const std::uint8_t* corner;
  Index lines;
  Index line_stride;
  Index columns;
  Index column_stride;
  Index channels;
  /// For so many windows side by side.
  Index count;
  Index window_stride;
  std::uint8_t* out;
  Index out_stride;
  bool is_signed;
};
void pool_codes(const CodeWindow& window);

}  // namespace tercet::cpu

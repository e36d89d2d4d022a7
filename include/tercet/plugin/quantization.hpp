#pragma once

#include "tercet/plugin/builder.hpp"

// Quantised tensors. An importer wraps float ops in `dequantize` and `quantize`, weights and biases too. Compiling
// then finds the layers that can run on integers, and gives plain float ops to a device that has no use for them.
namespace tercet {

namespace ops {
/// (x, scale, zero point), which broadcast: round(x / scale) + zero point, with ties to even, saturated to the zero
/// point's integer type. The IR has no such op, so saving lowers it and loading recognises it again.
extern const Op Quantize;
/// (codes, scale, zero point), which broadcast: (codes - zero point) * scale, in the scale's type. Saved likewise.
extern const Op Dequantize;
/// (x, input low, input high, output low, output high), which broadcast; levels
extern const Op FakeQuantize;
}  // namespace ops

/// How integer codes stand for real numbers. The scale is a float. It and the zero point each have one element, or
/// are a list with one for each position on `axis`.
struct Quantization {
  Value scale;
  /// Of the codes' type. Null stands for zero in `dequantize`.
  Value zero_point{};
  std::int64_t axis = 1;

  /// From constants, with an f32 scale. No zero points stand for zero.
  static Quantization of(const Builder& build, ElementType codes, const Reals& scales, const Ints& zero_points,
                         std::int64_t axis);
};

Value quantize(const Builder& build, Value x, const Quantization& quantization);
/// Constant codes of 8 bits stay as they are if they end up as weights, even through reshapes and transposes.
/// So the result is `known` only if it is small and of rank 0 or 1, as a bias is.
Value dequantize(const Builder& build, Value codes, const Quantization& quantization);

/// Whether a node of this op and first input holds quantised weights, and so is not folded into a constant.
bool holds_quantized_weights(const Op& op, const TensorInfo& first_input);

/// Whether a Quantize or a Dequantize is between f32 and 8 bits, with a scalar scale and zero point. Devices get no
/// other.
bool has_scalar_step(const Node& node);

/// The codes of an integer type of at most 32 bits.
struct CodeRange {
  explicit CodeRange(ElementType type);
  double lowest;
  double highest;
};

}  // namespace tercet

#pragma once

#include <cstdint>
#include <optional>
#include <span>

namespace tercet {

class Attributes;
class Op;

namespace ops {
/// A quantised layer, with what follows it up to the next codes. Compiling makes these for devices that take Quantize;
/// they are never saved.
///
/// (x, weights, x's zero point, the weights' zero points, scales, biases[, residual]). `x` and the residual are u8. The
/// weights are constants of 8 bits: a matrix as in MatMul, with `transpose_b`, or else as in GroupConvolution, with its
/// attributes. The three lists have an element for each output channel. The exact sum of the products of codes less
/// their zero points is scaled and biased in f32. That is the output, unless the node has a `Requantization`.
/// The residual has the sums' rank and channels, and broadcasts with them.
extern const Op IntegerProduct;
}  // namespace ops

/// Whether weights of this shape are for a convolution on two axes with one input and one output in each of several
/// groups. Such an IntegerProduct has no residual.
constexpr bool is_depthwise(std::span<const std::int64_t> weights) {
  return weights.size() == 5 && weights[0] > 1 && weights[1] * weights[2] == 1;
}

/// How an IntegerProduct makes u8 codes of each result t: clamp(round(t) + zero_point, low, high).
struct Requantization {
  int zero_point = 0;
  int low = 0;
  int high = 255;

  /// If set, t is first replaced by t * own_scale + residual * residual_scale + shift.
  bool rescales = false;
  float own_scale = 1;
  float residual_scale = 0;
  float shift = 0;

  /// If set, t is rounded and held to these bounds even before that: the source model had codes there too.
  bool rounds_first = false;
  float first_low = 0;
  float first_high = 0;

  static std::optional<Requantization> of(const Attributes& attributes);
  void write_to(Attributes& attributes) const;
};

}  // namespace tercet

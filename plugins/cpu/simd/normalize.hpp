#pragma once

#include <cmath>

#include "plugins/cpu/simd/finish.hpp"

// Kernels on contiguous rows of at least one element. `out` may be `x` itself, except for the local response.
namespace tercet::cpu {

struct NormBlock {
  const float* x;
  Index x_stride;
  float* out;
  Index out_stride;
  Index rows;
  Index columns;

  const float* x_row(Index row) const { return x + row * x_stride; }
  float* out_row(Index row) const { return out + row * out_stride; }
};

/// The softmax of each row of `x * scale + mask`.
struct SoftmaxRows : NormBlock {
  float scale = 1;
  /// May be null.
  const float* mask = nullptr;
  Index mask_stride = 0;
  /// By how much each row is longer than the one before it.
  Index growth = 0;
  bool logarithm = false;
  bool nan_as_zero = false;
  /// Where this is not zero, the element of `x` counts as zero, even if it is a NaN. May be null.
  const float* hidden = nullptr;
  Index hidden_stride = 0;
};
void softmax(const SoftmaxRows& job);

/// Where the variance is under this share of the mean's square, the mean's rounding would show in the result. What is
/// left after subtracting it is then averaged too.
inline constexpr float nearly_flat = 0x1p-16F;

/// `(x - mean) / (sqrt(variance + inside) + outside)`
struct Standardization {
  bool divide;
  float inside;
  float outside;
};
void standardize(const Standardization& how, const float* x, float* out, Index size);

/// `x / (bias + scale * (sum of the squares within `reach` places)) ^ power`, with bias > 0.
struct LocalResponse {
  Index reach;
  float scale;
  float bias;
  float power;
};
/// `scratch` holds `size + 2 * reach` floats.
void normalize_locally(const LocalResponse& how, const float* x, float* out, Index size, float* scratch);

}  // namespace tercet::cpu

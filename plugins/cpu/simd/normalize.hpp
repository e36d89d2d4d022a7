#pragma once

#include "plugins/cpu/simd/finish.hpp"

// Kernels on one contiguous row of at least one element. `out` may be `x` itself, except for the local response.
namespace tercet::cpu {

/// The softmax of `x * scale + mask`.
struct SoftmaxRow {
  const float* x;
  float* out;
  Index size;
  float scale = 1;
  /// May be null.
  const float* mask = nullptr;
  bool logarithm = false;
  bool nan_as_zero = false;
};
void softmax(const SoftmaxRow& row);

/// `(x - mean) / (sqrt(variance + inside) + outside)`
struct Standardization {
  bool divide;
  float inside;
  float outside;
};
void standardize(const Standardization& how, const float* x, float* out, Index size);

/// `x / (bias + scale * (sum of the squares from `before` places back to `after` places on)) ^ power`, with bias > 0.
struct LocalResponse {
  Index before;
  Index after;
  float scale;
  float bias;
  float power;
};
/// `scratch` holds `before + size + after` floats.
void normalize_locally(const LocalResponse& how, const float* x, float* out, Index size, float* scratch);

}  // namespace tercet::cpu

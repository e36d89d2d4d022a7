#pragma once

#include "plugins/cpu/simd/finish.hpp"

namespace tercet::cpu {

enum class Pointwise : std::uint8_t {
  // Of x alone.
  clamp,
  sigmoid,
  swish,
  hard_swish,
  hard_sigmoid,
  gelu_erf,
  gelu_tanh,
  mish,
  soft_plus,
  elu,
  tanh,
  exp,
  sqrt,
  abs,
  negative,
  floor,
  ceiling,
  round,
  sign,
  erf,
  log,
  sin,
  cos,
  // Of x and y.
  add,
  subtract,
  multiply,
  divide,
  maximum,
  minimum,
  prelu,
  power
};

/// Rows of floats. A column stride of 0 repeats one element along the row; the only other is 1.
struct Rows {
  const float* data = nullptr;
  Index row_stride = 0;
  Index column_stride = 1;
};

/// `out = function(x, y)` on a block. `out` may be `x` or `y` itself. Of one operand, the column stride is 1.
struct PointwiseBlock {
  Pointwise function;
  /// The bounds of `clamp`; `elu` has its alpha in `low`.
  float low;
  float high;
  Rows x;
  Rows y;
  float* out;
  Index out_stride;
  Index rows;
  Index columns;
};

void apply_pointwise(const PointwiseBlock& block);

}  // namespace tercet::cpu

#pragma once

#include <optional>

#include "plugins/cpu/simd/finish.hpp"

namespace tercet {
class Attributes;
class Op;
}  // namespace tercet

namespace tercet::cpu {

struct PointwiseBlock;

/// An elementwise op on one or two floats, with its kernel for this processor.
struct Pointwise {
  /// A Relu counts as a Clamp.
  const Op* op;
  void (*kernel)(const PointwiseBlock&);
  /// A Clamp's bounds; an Elu has its alpha in `low`.
  float low = 0;
  float high = 0;
};

/// None if it has no kernel.
std::optional<Pointwise> find_pointwise(const Op& op, const Attributes& attributes);
/// For an op that has a kernel, and no attributes that it needs.
Pointwise pointwise_of(const Op& op);

/// Rows of floats. A column stride of 0 repeats one element along the row; the only other is 1.
struct Rows {
  const float* data = nullptr;
  Index row_stride = 0;
  Index column_stride = 1;
};

/// `out = function(x, y)` on a block. `out` may be `x` or `y` itself. Of one operand, the column stride is 1.
struct PointwiseBlock {
  Pointwise function;
  Rows x;
  Rows y;
  float* out;
  Index out_stride;
  Index rows;
  Index columns;
};

void apply_pointwise(const PointwiseBlock& block);

}  // namespace tercet::cpu

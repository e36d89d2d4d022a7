#pragma once

#include "core/ops/walk.hpp"

// Functions of two elements, applied over a walk. Elementwise ops, reductions and scatters all compute with these.
namespace tercet {

enum class Operation {
  add,
  subtract,
  multiply,
  /// Integers round toward zero.
  divide,
  /// Integers round down. Floats are divided as usual.
  floor_divide,
  mod,
  floor_mod,
  power,
  maximum,
  minimum,
  prelu,
  // These give booleans.
  equal,
  not_equal,
  less,
  less_equal,
  greater,
  greater_equal,
  // These take integers or booleans.
  bit_and,
  bit_or,
  bit_xor,
};

constexpr bool is_comparison(Operation operation) {
  return operation >= Operation::equal && operation <= Operation::greater_equal;
}

/// The one of f64, i64 and u64 that holds every value of `type`.
ElementType widest_type(ElementType type);
/// The type to which elements of `type` must be converted for `operation`. It holds every value of theirs.
ElementType compute_type(Operation operation, ElementType type);

struct Strided {
  const Tensor& tensor;
  View view;
};

/// Sets `result = a operation b` at each position of `shape`, one after the other in row-major order, so the three
/// may overlap. Both operands have one `compute_type`.
void combine(Operation operation, const Shape& shape, const Strided& result, const Strided& a, const Strided& b);
/// Broadcasts `a` and `b` to the shape of `result`.
void combine(Operation operation, const Tensor& result, const Tensor& a, const Tensor& b);

/// Folds `x` along `axes`, which keep size 1, starting from the scalar `initial`.
Tensor reduce(Operation operation, const Tensor& x, const Ints& axes, const Tensor& initial);
Tensor sum_along(const Tensor& x, const Ints& axes);
/// Integers round toward zero. The mean of no elements is NaN, or 0 for integers.
Tensor mean_along(const Tensor& x, const Ints& axes);

/// A tensor of rank 0. Integers saturate.
Tensor scalar_of(ElementType type, double value);

}  // namespace tercet

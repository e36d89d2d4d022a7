#pragma once

#include "core/ops/walk.hpp"

// Functions of two elements, applied over a walk. Elementwise ops, reductions and scatters all compute with these.
namespace tercet {

/// A function of two elements, as a loop over a run for each type that it computes in.
struct Operation {
  using Loop = void (*)(Run run, void* result, const void* a, const void* b);

  Loop on_f32 = nullptr;
  Loop on_f64 = nullptr;
  Loop on_i64 = nullptr;
  Loop on_u64 = nullptr;
  Loop on_booleans = nullptr;
  bool gives_booleans = false;

  /// `function` takes two of any of the four types of number, and gives that type or a bool.
  template <auto function>
  static constexpr Operation on_numbers() {
    return {loop<float, function>,
            loop<double, function>,
            loop<std::int64_t, function>,
            loop<std::uint64_t, function>,
            nullptr,
            std::is_same_v<decltype(function(0.0, 0.0)), bool>};
  }

  template <class T, auto function>
  static void loop(Run run, void* result, const void* a, const void* b) {
    using Result = decltype(function(T{}, T{}));
    for (std::int64_t i = 0; i < run.length; ++i) {
      static_cast<Result*>(result)[run.at(0, i)] =
          function(static_cast<const T*>(a)[run.at(1, i)], static_cast<const T*>(b)[run.at(2, i)]);
    }
  }

  bool operator==(const Operation&) const = default;

  /// Integers wrap around, and a quotient of them rounds toward zero.
  static const Operation add, subtract, multiply, divide, maximum, minimum;
  /// These take integers or booleans.
  static const Operation bit_and, bit_or, bit_xor;
};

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

#include "plugins/cpu/simd/pointwise.hpp"

#include "tercet/plugin/ops.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plugins/cpu/simd/pointwise.cpp"
#include <hwy/foreach_target.h>

#include <cmath>
#include <numeric>

#include "plugins/cpu/simd/functions-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::cpu::HWY_NAMESPACE {
namespace {

template <class Function>
HWY_NOINLINE void map(const PointwiseBlock block, Function function) {
  for (Index row = 0; row < block.rows; ++row) {
    const float* const x = block.x.data + row * block.x.row_stride;
    float* const out = block.out + row * block.out_stride;
    for (Index column = 0; column < block.columns; column += lanes) {
      const Index count = block.columns - column;
      store(function(load(x + column, count)), out + column, count);
    }
  }
}

template <class Function>
HWY_NOINLINE void zip(const PointwiseBlock block, Function function) {
  for (Index row = 0; row < block.rows; ++row) {
    const float* const x = block.x.data + row * block.x.row_stride;
    const float* const y = block.y.data + row * block.y.row_stride;
    float* const out = block.out + row * block.out_stride;
    for (Index column = 0; column < block.columns; column += lanes) {
      const Index count = block.columns - column;
      store(function(block.x.column_stride == 0 ? splat(*x) : load(x + column, count),
                     block.y.column_stride == 0 ? splat(*y) : load(y + column, count)),
            out + column, count);
    }
  }
}

/// One small exponent for all, whole or half, is the usual case. Only the C library covers the whole range.
void power_block(const PointwiseBlock& block) {
  constexpr float most_halves = 16;
  const Rows& x = block.x;
  const Rows& y = block.y;
  if (x.column_stride == 1 && y.column_stride == 0 && y.row_stride == 0) {
    if (const float halves = 2 * *y.data; std::abs(halves) <= most_halves && halves == std::trunc(halves))
      return map(block,
                 [count = static_cast<int>(halves)](Vector base) HWY_ATTR { return power_in_halves(base, count); });
  }
  for (Index row = 0; row < block.rows; ++row) {
    for (Index column = 0; column < block.columns; ++column) {
      block.out[row * block.out_stride + column] = std::pow(x.data[row * x.row_stride + column * x.column_stride],
                                                            y.data[row * y.row_stride + column * y.column_stride]);
    }
  }
}

HWY_INLINE Vector sign(Vector x) {
  return hn::IfThenElse(hn::Gt(hn::Abs(x), hn::Zero(tag)), hn::CopySign(splat(1), x), x);
}
HWY_INLINE Vector prelu(Vector x, Vector y) { return hn::IfThenElse(hn::Lt(x, hn::Zero(tag)), hn::Mul(x, y), x); }

template <auto Function>
void of_one(const PointwiseBlock& block) {
  map(block, [](Vector x) HWY_ATTR { return Function(x); });
}

template <auto Function>
void of_two(const PointwiseBlock& block) {
  zip(block, [](Vector x, Vector y) HWY_ATTR { return Function(x, y); });
}

void clamp_block(const PointwiseBlock& block) {
  map(block, [low = block.function.low, high = block.function.high](Vector x) HWY_ATTR { return clamp(x, low, high); });
}

void elu_block(const PointwiseBlock& block) {
  map(block, [alpha = block.function.low](Vector x) HWY_ATTR { return elu(x, alpha); });
}

/// The ops whose attributes make no difference on floats.
constexpr Pointwise plain_functions[] = {
    {&ops::Abs, of_one<[](Vector x) HWY_ATTR { return hn::Abs(x); }>},
    {&ops::Acos, of_one<acos>},
    {&ops::Acosh, of_one<acosh>},
    {&ops::Asin, of_one<asin>},
    {&ops::Asinh, of_one<asinh>},
    {&ops::Atan, of_one<atan>},
    {&ops::Atanh, of_one<atanh>},
    {&ops::Ceiling, of_one<[](Vector x) HWY_ATTR { return hn::Ceil(x); }>},
    {&ops::Cos, of_one<cos>},
    {&ops::Cosh, of_one<cosh>},
    {&ops::Erf, of_one<erf>},
    {&ops::Exp, of_one<exp>},
    {&ops::Floor, of_one<[](Vector x) HWY_ATTR { return hn::Floor(x); }>},
    {&ops::HSigmoid, of_one<hard_sigmoid>},
    {&ops::HSwish, of_one<[](Vector x) HWY_ATTR { return hn::Mul(x, hard_sigmoid(x)); }>},
    {&ops::Log, of_one<log>},
    {&ops::Mish, of_one<mish>},
    {&ops::Negative, of_one<[](Vector x) HWY_ATTR { return hn::Neg(x); }>},
    {&ops::Sigmoid, of_one<[](Vector x) HWY_ATTR { return times_sigmoid(splat(1), x); }>},
    {&ops::Sign, of_one<sign>},
    {&ops::Sin, of_one<sin>},
    {&ops::Sinh, of_one<sinh>},
    {&ops::SoftPlus, of_one<soft_plus>},
    {&ops::SoftSign, of_one<[](Vector x) HWY_ATTR { return hn::Div(x, hn::Add(hn::Abs(x), splat(1))); }>},
    {&ops::Sqrt, of_one<[](Vector x) HWY_ATTR { return hn::Sqrt(x); }>},
    {&ops::Swish, of_one<[](Vector x) HWY_ATTR { return times_sigmoid(x, x); }>},
    {&ops::Tan, of_one<tan>},
    {&ops::Tanh, of_one<tanh>},
    {&ops::Add, of_two<[](Vector x, Vector y) HWY_ATTR { return hn::Add(x, y); }>},
    {&ops::Divide, of_two<[](Vector x, Vector y) HWY_ATTR { return hn::Div(x, y); }>},
    {&ops::FloorMod, of_two<floor_mod>},
    {&ops::Maximum, of_two<maximum>},
    {&ops::Minimum, of_two<minimum>},
    {&ops::Mod, of_two<mod>},
    {&ops::Multiply, of_two<[](Vector x, Vector y) HWY_ATTR { return hn::Mul(x, y); }>},
    {&ops::Power, power_block},
    {&ops::PRelu, of_two<prelu>},
    {&ops::Subtract, of_two<[](Vector x, Vector y) HWY_ATTR { return hn::Sub(x, y); }>},
};

std::optional<Pointwise> find_function(const Op* op, const Attributes& attributes) {
  for (const Pointwise& function : plain_functions) {
    if (function.op == op) return function;
  }
  const auto real = [&](std::string_view name) { return static_cast<float>(attributes.real(name)); };
  if (op == &ops::Relu) return Pointwise{&ops::Clamp, clamp_block, 0, Finish().high};
  if (op == &ops::Clamp) return Pointwise{op, clamp_block, real("min"), real("max")};
  if (op == &ops::Elu) return Pointwise{op, elu_block, real("alpha")};
  if (op == &ops::Gelu)
    return Pointwise{op, attributes.text("approximation_mode") == "erf" ? of_one<gelu_erf> : of_one<gelu_tanh>};
  if (op != &ops::Round || attributes.text("mode") != "half_to_even") return std::nullopt;
  return Pointwise{op, of_one<[](Vector x) HWY_ATTR { return hn::Round(x); }>};
}

void apply(const PointwiseBlock& block) { block.function.kernel(block); }

/// Rows that end in part of a vector waste lanes, and in place each waits for the store of the one before it. So where
/// rows follow each other, several make one. An operand that is the same for each row is then repeated.
void apply_joining_rows(const PointwiseBlock& block) {
  constexpr Index most_repeated = 1024;
  const Index columns = block.columns;
  if (columns % lanes == 0 || block.rows == 1 || block.out_stride != columns) return apply(block);
  const auto follows = [&](Rows rows) {
    return rows.data == nullptr || rows.row_stride == columns * rows.column_stride;
  };
  PointwiseBlock joined = block;
  Index factor = block.rows;
  float repeated[most_repeated];
  if (!follows(block.x) || !follows(block.y)) {
    factor = lanes / std::gcd(columns, lanes);
    Rows& same = follows(block.x) ? joined.y : joined.x;
    const bool repeats = same.row_stride == 0 && (follows(block.x) || follows(block.y));
    if (!repeats || factor * columns > most_repeated || block.rows < 4 * factor) return apply(block);
    for (Index copy = 0; copy < factor; ++copy) std::copy_n(same.data, columns, repeated + copy * columns);
    same.data = repeated;
  }
  joined.rows /= factor;
  joined.columns *= factor;
  joined.x.row_stride *= factor;
  joined.y.row_stride *= factor;
  joined.out_stride *= factor;
  apply(joined);

  joined.x.data += joined.rows * joined.x.row_stride;
  joined.y.data += joined.rows * joined.y.row_stride;
  joined.out += joined.rows * joined.out_stride;
  joined.rows = 1;
  joined.columns = block.rows % factor * columns;
  if (joined.columns > 0) apply(joined);
}

}  // namespace
}  // namespace tercet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercet::cpu {

HWY_EXPORT(find_function);
HWY_EXPORT(apply_joining_rows);

std::optional<Pointwise> find_pointwise(const Op& op, const Attributes& attributes) {
  return HWY_DYNAMIC_DISPATCH(find_function)(&op, attributes);
}

Pointwise pointwise_of(const Op& op) { return find_pointwise(op, {}).value(); }

void apply_pointwise(const PointwiseBlock& block) { HWY_DYNAMIC_DISPATCH(apply_joining_rows)(block); }

}  // namespace tercet::cpu
#endif

#include "plugins/cpu/simd/pointwise.hpp"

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

/// For the functions whose whole range only the C library covers.
void zip_scalars(const PointwiseBlock& block, float (*function)(float, float)) {
  const Rows& x = block.x;
  const Rows& y = block.y.data != nullptr ? block.y : block.x;
  for (Index row = 0; row < block.rows; ++row) {
    for (Index column = 0; column < block.columns; ++column) {
      block.out[row * block.out_stride + column] = function(x.data[row * x.row_stride + column * x.column_stride],
                                                            y.data[row * y.row_stride + column * y.column_stride]);
    }
  }
}

HWY_INLINE Vector sign(Vector x) {
  return hn::IfThenElse(hn::Gt(hn::Abs(x), hn::Zero(tag)), hn::CopySign(splat(1), x), x);
}
HWY_INLINE Vector prelu(Vector x, Vector y) { return hn::IfThenElse(hn::Lt(x, hn::Zero(tag)), hn::Mul(x, y), x); }

void apply(const PointwiseBlock& block) {
  const float low = block.low;
  const float high = block.high;
  switch (block.function) {
    case Pointwise::clamp: return map(block, [=](Vector x) HWY_ATTR { return clamp(x, low, high); });
    case Pointwise::sigmoid: return map(block, [](Vector x) HWY_ATTR { return times_sigmoid(splat(1), x); });
    case Pointwise::swish: return map(block, [](Vector x) HWY_ATTR { return times_sigmoid(x, x); });
    case Pointwise::hard_swish: return map(block, [](Vector x) HWY_ATTR { return hn::Mul(x, hard_sigmoid(x)); });
    case Pointwise::hard_sigmoid: return map(block, [](Vector x) HWY_ATTR { return hard_sigmoid(x); });
    case Pointwise::gelu_erf: return map(block, [](Vector x) HWY_ATTR { return gelu_erf(x); });
    case Pointwise::gelu_tanh: return map(block, [](Vector x) HWY_ATTR { return gelu_tanh(x); });
    case Pointwise::mish: return map(block, [](Vector x) HWY_ATTR { return mish(x); });
    case Pointwise::soft_plus: return map(block, [](Vector x) HWY_ATTR { return soft_plus(x); });
    case Pointwise::elu: return map(block, [=](Vector x) HWY_ATTR { return elu(x, low); });
    case Pointwise::tanh: return map(block, [](Vector x) HWY_ATTR { return tanh(x); });
    case Pointwise::exp: return map(block, [](Vector x) HWY_ATTR { return exp(x); });
    case Pointwise::sqrt: return map(block, [](Vector x) HWY_ATTR { return hn::Sqrt(x); });
    case Pointwise::abs: return map(block, [](Vector x) HWY_ATTR { return hn::Abs(x); });
    case Pointwise::negative: return map(block, [](Vector x) HWY_ATTR { return hn::Neg(x); });
    case Pointwise::floor: return map(block, [](Vector x) HWY_ATTR { return hn::Floor(x); });
    case Pointwise::ceiling: return map(block, [](Vector x) HWY_ATTR { return hn::Ceil(x); });
    case Pointwise::round: return map(block, [](Vector x) HWY_ATTR { return hn::Round(x); });
    case Pointwise::sign: return map(block, [](Vector x) HWY_ATTR { return sign(x); });
    case Pointwise::erf: return zip_scalars(block, [](float x, float) { return std::erf(x); });
    case Pointwise::log: return map(block, [](Vector x) HWY_ATTR { return log(x); });
    case Pointwise::sin: return zip_scalars(block, [](float x, float) { return std::sin(x); });
    case Pointwise::cos: return zip_scalars(block, [](float x, float) { return std::cos(x); });
    case Pointwise::power: return zip_scalars(block, [](float x, float y) { return std::pow(x, y); });
    case Pointwise::add: return zip(block, [](Vector x, Vector y) HWY_ATTR { return hn::Add(x, y); });
    case Pointwise::subtract: return zip(block, [](Vector x, Vector y) HWY_ATTR { return hn::Sub(x, y); });
    case Pointwise::multiply: return zip(block, [](Vector x, Vector y) HWY_ATTR { return hn::Mul(x, y); });
    case Pointwise::divide: return zip(block, [](Vector x, Vector y) HWY_ATTR { return hn::Div(x, y); });
    case Pointwise::maximum: return zip(block, [](Vector x, Vector y) HWY_ATTR { return maximum(x, y); });
    case Pointwise::minimum: return zip(block, [](Vector x, Vector y) HWY_ATTR { return minimum(x, y); });
    case Pointwise::prelu: return zip(block, [](Vector x, Vector y) HWY_ATTR { return prelu(x, y); });
  }
}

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

HWY_EXPORT(apply_joining_rows);

void apply_pointwise(const PointwiseBlock& block) { HWY_DYNAMIC_DISPATCH(apply_joining_rows)(block); }

}  // namespace tercet::cpu
#endif

#pragma once

#include <variant>

#include "tercet/plugin/axes.hpp"
#include "tercet/plugin/builder.hpp"
#include "tercet/plugin/ops.hpp"

namespace tercet {

/// A value, or a number that takes the type of the value that it is combined with.
using Term = std::variant<Value, double>;

/// The steps from which readers and importers compose layers. Like `Builder`'s, all stay right if the model is
/// reshaped.
class LayerBuilder : public Builder {
 public:
  using Builder::Builder;
  explicit LayerBuilder(const Builder& builder) : Builder(builder) {}

  /// An elementwise op on two terms, of which one at least is a value. Throws if a fraction meets integers.
  Value apply(const Op& op, Term a, Term b) const;
  Value add(Term a, Term b) const { return apply(ops::Add, a, b); }
  Value subtract(Term a, Term b) const { return apply(ops::Subtract, a, b); }
  Value multiply(Term a, Term b) const { return apply(ops::Multiply, a, b); }
  /// Integers round down.
  Value divide(Term a, Term b) const { return apply(ops::Divide, a, b); }
  Value select(Value condition, Term then, Term otherwise) const;
  Value clamp(Value x, Term low, Term high) const;
  /// `x` itself for a factor of 1.
  Value scale(Value x, double factor) const { return factor == 1 ? x : multiply(x, factor); }
  Value reduce(const Op& op, Value x, const Ints& axes, bool keep_dims) const;
  /// `x` as f32 if it is a 16-bit float, whose squares and sums overflow.
  Value widen(Value x) const;

  Value shape_of(Value x) const { return (*this)(ops::ShapeOf, {x}); }
  /// The size of one axis, as i64 of rank 0.
  Value size(Value x, std::int64_t axis) const;
  /// The product of these axes' sizes, as i64 of rank 1.
  Value volume(Value x, const Ints& axes) const;
  /// 0, 1, ... up to but without the scalar `count`, as i64.
  Value count_to(Value count) const;
  /// Each position on an axis of `x`, as i64, shaped to broadcast against `x`.
  Value positions(Value x, std::int64_t axis) const;
  /// A tensor of that shape, full of one number.
  Value filled(Value shape, ElementType type, double value) const;

  /// A tensor of one element, with rank 0.
  Value as_scalar(Value x) const { return x.rank() == 0 ? x : reshape(x, {}); }
  /// In the target, 0 is a size like any other.
  Value reshape_to(Value x, Value target) const;
  /// A matrix whose rows are the axes before `axis`, and whose columns are the others.
  Value flatten(Value x, std::int64_t axis) const;
  /// A list shaped to broadcast along axis 1 of a tensor of that rank.
  Value per_channel(Value list, std::int64_t rank) const;
  /// Weights whose first axis is split in two, the first of size `groups`.
  Value split_groups(Value weights, std::int64_t groups) const;
  Value gather(Value x, Value indices, std::int64_t axis) const;
  Value reverse(Value x, std::int64_t axis) const;
  /// The first position of the largest ("max") or smallest ("min") element, as i64. The axis stays, with size 1.
  Value extreme_position(Value x, std::int64_t axis, std::string_view mode) const;

 private:
  Value resolve(Term term, Term partner) const;
};

}  // namespace tercet

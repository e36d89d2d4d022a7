#include "tercet/plugin/layer_builder.hpp"

#include <cmath>

#include "tercet/plugin/fail.hpp"

namespace tercet {

Value LayerBuilder::resolve(Term term, Term partner) const {
  if (const Value* value = std::get_if<Value>(&term)) return *value;
  const ElementType type = std::get<Value>(partner).type();
  const double number = std::get<double>(term);
  if (!is_float(type) && number != std::trunc(number)) fail("{} cannot be combined with {}", number, to_string(type));
  return scalar(type, number);
}

Value LayerBuilder::apply(const Op& op, Term a, Term b) const { return (*this)(op, {resolve(a, b), resolve(b, a)}); }

Value LayerBuilder::select(Value condition, Term then, Term otherwise) const {
  return (*this)(ops::Select, {condition, resolve(then, otherwise), resolve(otherwise, then)});
}

Value LayerBuilder::clamp(Value x, Term low, Term high) const {
  return apply(ops::Minimum, apply(ops::Maximum, x, low), high);
}

Value LayerBuilder::reduce(const Op& op, Value x, const Ints& axes, bool keep_dims) const {
  return axes.empty() ? x : (*this)(op, {x, integers(axes)}, {{"keep_dims", keep_dims}});
}

Value LayerBuilder::widen(Value x) const { return x.type() == f16 || x.type() == bf16 ? convert(x, f32) : x; }

Value LayerBuilder::size(Value x, std::int64_t axis) const {
  return gather(shape_of(x), integer(normalize_axis(axis, x.rank())), 0);
}

Value LayerBuilder::volume(Value x, const Ints& axes) const {
  if (axes.empty()) return integers({1});
  return axes.size() == 1 ? sizes(x, axes) : reduce(ops::ReduceProd, sizes(x, axes), {0}, true);
}

Value LayerBuilder::count_to(Value count) const {
  return (*this)(ops::Range, {integer(0), count, integer(1)}, {{"output_type", i64}});
}

Value LayerBuilder::positions(Value x, std::int64_t axis) const {
  return unsqueeze(count_to(size(x, axis)), axis_range(1, x.rank() - normalize_axis(axis, x.rank())));
}

Value LayerBuilder::filled(Value shape, ElementType type, double value) const {
  return (*this)(ops::Broadcast, {scalar(type, value), shape});
}

Value LayerBuilder::reshape_to(Value x, Value target) const {
  return (*this)(ops::Reshape, {x, target}, {{"special_zero", false}});
}

Value LayerBuilder::flatten(Value x, std::int64_t axis) const {
  if (axis == 1) return reshape(x, {0, -1});
  return reshape_to(x, concat({volume(x, axis_range(0, axis)), volume(x, axis_range(axis, x.rank()))}, 0));
}

Value LayerBuilder::per_channel(Value list, std::int64_t rank) const {
  if (list.rank() != 1) fail("one value per channel is needed, but there is a tensor {}", to_string(list.shape()));
  if (rank < 2) fail("the input needs a batch and channels, but has rank {}", rank);
  Ints other_axes = axis_range(1, rank);
  other_axes[0] = 0;
  return unsqueeze(list, other_axes);
}

Value LayerBuilder::split_groups(Value weights, std::int64_t groups) const {
  if (groups < 1 || weights.rank() < 1 || weights.shape()[0].value_or(0) % groups != 0) {
    fail("weights of shape {} do not divide into {} groups", to_string(weights.shape()), groups);
  }
  if (!weights.node->is(ops::Constant)) {
    return reshape_to(weights, concat({integers({groups, -1}), sizes(weights, axis_range(1, weights.rank()))}, 0));
  }
  Shape shape = weights.known().shape();
  shape[0] /= groups;
  shape.insert(shape.begin(), groups);
  return constant(weights.known().reshaped(shape));
}

Value LayerBuilder::gather(Value x, Value indices, std::int64_t axis) const {
  return (*this)(ops::Gather, {x, indices, integer(axis)});
}

Value LayerBuilder::reverse(Value x, std::int64_t axis) const {
  return (*this)(ops::Slice, {x, integers({-1}), integers({INT64_MIN}), integers({-1}), integers({axis})});
}

Value LayerBuilder::extreme_position(Value x, std::int64_t axis, std::string_view mode) const {
  const Attributes attributes{
      {"axis", axis}, {"mode", std::string(mode)}, {"sort", "value"}, {"stable", true}, {"index_element_type", i64}};
  return node(ops::TopK, {x, integer(1)}, attributes).output(1);
}

}  // namespace tercet

#include "tercet/plugin/builder.hpp"

#include "tercet/plugin/axes.hpp"
#include "tercet/plugin/ops.hpp"

namespace tercet {

const Node& Builder::node(const Op& op, std::vector<Value> inputs, const Attributes& attributes) const {
  return graph_->add(op, std::move(inputs), attributes, layers_);
}

Value Builder::operator()(const Op& op, std::vector<Value> inputs, const Attributes& attributes) const {
  return node(op, std::move(inputs), attributes).output();
}

Value Builder::constant(const Tensor& tensor) const {
  return graph_->add_constant(tensor, layers_.empty() ? Layers{} : Layers{layers_.front()});
}

Value Builder::integers(const Ints& values) const {
  return constant(Tensor::copy_of(i64, {std::ssize(values)}, values.data()));
}

Value Builder::integer(std::int64_t value) const { return constant(Tensor::copy_of(i64, {}, &value)); }

Value Builder::scalar(ElementType type, double value) const {
  return constant(Tensor::copy_of(f64, {}, &value).converted(type));
}

Value Builder::convert(Value x, ElementType type) const {
  return x.type() == type ? x : (*this)(ops::Convert, {x}, {{"destination_type", type}});
}

Value Builder::reshape(Value x, const Ints& target) const {
  return (*this)(ops::Reshape, {x, integers(target)}, {{"special_zero", true}});
}

Value Builder::transpose(Value x, const Ints& order) const { return (*this)(ops::Transpose, {x, integers(order)}); }

Value Builder::squeeze(Value x, const Ints& axes) const {
  return axes.empty() ? x : (*this)(ops::Squeeze, {x, integers(axes)});
}

Value Builder::unsqueeze(Value x, const Ints& axes) const {
  return axes.empty() ? x : (*this)(ops::Unsqueeze, {x, integers(axes)});
}

Value Builder::concat(std::vector<Value> parts, std::int64_t axis) const {
  return (*this)(ops::Concat, std::move(parts), {{"axis", axis}});
}

Value Builder::slice(Value x, std::int64_t axis, std::int64_t start, std::int64_t stop) const {
  return (*this)(ops::Slice, {x, integers({start}), integers({stop}), integers({1}), integers({axis})});
}

Value Builder::sizes(Value x, const Ints& axes) const {
  Ints places = axes;
  for (std::int64_t& axis : places) axis = normalize_axis(axis, x.rank());
  return (*this)(ops::Gather, {(*this)(ops::ShapeOf, {x}), integers(places), integer(0)});
}

}  // namespace tercet

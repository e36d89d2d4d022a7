#include "core/passes/matching.hpp"

#include <cmath>

#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/quantization.hpp"
#include "tercet/plugin/type_dispatch.hpp"

namespace tercet::passes {

using namespace ops;

const Ops& reduction_ops() {
  static const Ops list{&ReduceSum, &ReduceMean, &ReduceMax,        &ReduceMin,      &ReduceProd,
                        &ReduceL1,  &ReduceL2,   &ReduceLogicalAnd, &ReduceLogicalOr};
  return list;
}

const Ops& convolution_ops() {
  static const Ops list{&Convolution, &GroupConvolution, &ConvolutionBackpropData, &GroupConvolutionBackpropData};
  return list;
}

bool gathers_all_in_order(const Node& node) {
  if (!is_one_of(node, {&Gather, &GatherND}) || node.attributes.integer("batch_dims") != 0) return false;
  const Value data = node.inputs[0];
  if (!node.inputs[1].known() || element_count(data.shape()) != element_count(node.output().shape())) return false;
  const Shape shape = to_shape(data.shape());
  const Shape indexed = node.is(Gather) ? Shape{shape[known_axes(node.inputs[2], data.rank())->front()]}
                                        : Shape(shape.begin(), shape.begin() + node.inputs[1].shape().back().value());
  if (indexed.empty() || element_count(shape) == 0) return false;
  const Ints indices = to_integers(node.inputs[1].known());
  Ints expected(indexed.size());
  for (auto index = indices.begin(); index != indices.end(); index += std::ssize(expected)) {
    if (!std::equal(expected.begin(), expected.end(), index)) return false;
    next_index(expected, indexed);
  }
  return true;
}

const Node* made_with_constant(Value value, const Op& op) {
  return value.node->is(op) && value.node->inputs[1].known() ? value.node : nullptr;
}

std::optional<double> scalar_of(Value value) {
  if (!value.known() || value.known().size() != 1) return std::nullopt;
  return to_reals(value.known()).front();
}

bool is_all(Value value, double number) {
  if (!value.known()) return false;
  return with_type(value.type(), [&]<class T>(T) {
    for (const T element : value.known().data<T>()) {
      if (convert_element<double>(element) != number) return false;
    }
    return true;
  });
}

bool is_about(double constant, double expected) { return std::abs(constant - expected) <= 2.5e-4 * std::abs(expected); }

std::optional<Ints> known_axes(Value axes, std::int64_t rank) {
  std::optional<Ints> list = axes.info().integers();
  if (!list) return std::nullopt;
  for (std::int64_t& axis : *list) axis = normalize_axis(axis, rank);
  return list;
}

std::int64_t axis_of(const Node& node) {
  return normalize_axis(node.attributes.integer("axis"), node.inputs[0].rank());
}

Ints order_of(const Node& transpose) { return to_integers(transpose.inputs[1].known()); }

Ints matrix_transposition(std::int64_t rank) {
  if (rank < 2) return {};
  Ints order = axis_range(0, rank);
  std::swap(order[rank - 2], order[rank - 1]);
  return order;
}

std::optional<Ints> transposition_as_target(const PartialShape& shape, const Ints& order) {
  if (order.empty() || shape.size() != order.size() || order[0] != 0) return std::nullopt;
  Ints target{0};
  std::int64_t last_wide_axis = 0;
  for (const std::int64_t axis : std::span(order).subspan(1)) {
    target.push_back(shape[axis].value_or(0));
    if (target.back() == 1) continue;
    if (target.back() == 0 || axis < last_wide_axis) return std::nullopt;
    last_wide_axis = axis;
  }
  return target;
}

Shape padded_to_rank(Shape shape, std::int64_t rank) {
  shape.insert(shape.begin(), std::max<std::int64_t>(rank - std::ssize(shape), 0), 1);
  return shape;
}

DataSource::DataSource(Value data) : value(data), order(axis_range(0, data.rank())) {
  if (const Node* transpose = made_by(data, Transpose)) {
    value = transpose->inputs[0];
    order = order_of(*transpose);
    between = {transpose};
  }
}

Value DataSource::rebuilt(const PatchBuilder& build, Value replacement) const {
  return between.empty() ? replacement : transposed(build.as(*between[0]), replacement, order);
}

Value transposed(const Builder& build, Value x, const Ints& order) {
  const Node* inner = made_by(x, Transpose);
  const Ints whole = inner != nullptr ? permuted(order_of(*inner), order) : order;
  const Value source = inner != nullptr ? inner->inputs[0] : x;
  return std::ranges::is_sorted(whole) ? source : build.transpose(source, whole);
}

std::vector<Tensor> evaluate(const Node& node, std::span<const Tensor> inputs) {
  try {
    return node.op->evaluate(node.attributes, inputs);
  } catch (...) {
    rethrow_with_context(describe_layer(node.name(), node.op->name));
  }
}

Tensor compute(const Op& op, std::initializer_list<Tensor> inputs) {
  return op.evaluate(op.complete({}), {inputs.begin(), inputs.size()}).front();
}

}  // namespace tercet::passes

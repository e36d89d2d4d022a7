#include "core/passes/matching.hpp"
#include "core/passes/quantization/quantization.hpp"

namespace tercet::passes {
namespace {

Proposal transposed_weights(const Node& root, const Context&) {
  const Node* weights = stored_weights(root.inputs[0]);
  if (weights == nullptr) return {};
  const auto moved = [weights, &root](const PatchBuilder& build) {
    std::vector<Value> inputs = weights->inputs;
    for (Value& input : inputs) {
      if (input.rank() == 0) continue;
      const Tensor aligned = input.known().reshaped(padded_to_rank(input.known().shape(), root.output().rank()));
      input = build.as(*input.node).constant(compute(ops::Transpose, {aligned, root.inputs[1].known()}));
    }
    return build.copy(*weights, inputs);
  };
  return Patch{{}, moved, weights};
}

/// The shape that makes a parameter, which broadcasts to `from`, meet the same elements once they have the shape `to`.
std::optional<Shape> parameter_shape(const Shape& parameter, const Shape& from, const Shape& to) {
  const std::int64_t count = element_count(parameter);
  if (count == 1) return Shape{};
  const Shape aligned = padded_to_rank(parameter, std::ssize(from));
  const auto first = std::ranges::find_if(aligned, [](std::int64_t size) { return size != 1; }) - aligned.begin();
  const std::int64_t outer = element_count(std::span(from).first(first));
  for (std::int64_t axis = first, seen = 1; seen < count; seen *= aligned[axis++]) {
    if (aligned[axis] != from[axis]) return {};
  }
  Shape result(to.size(), 1);
  std::int64_t before = 1;
  for (std::size_t axis = 0; axis < to.size(); before *= to[axis++]) {
    if (before >= outer && before * to[axis] <= outer * count) result[axis] = to[axis];
  }
  return element_count(result) == count ? std::optional(result) : std::nullopt;
}

Proposal reshaped_weights(const Node& root, const Context&) {
  const Node* weights = stored_weights(root.inputs[0]);
  if (weights == nullptr || !is_static(root.output().shape()) || weights->inputs[0].known().size() == 0) return {};
  std::vector<Shape> shapes{to_shape(root.output().shape())};
  for (const Value parameter : std::span(weights->inputs).subspan(1)) {
    const auto shape = parameter_shape(parameter.known().shape(), weights->inputs[0].known().shape(), shapes[0]);
    if (!shape) return {};
    shapes.push_back(*shape);
  }
  const auto reshaped = [weights, shapes](const PatchBuilder& build) {
    std::vector<Value> inputs = weights->inputs;
    for (std::size_t place = 0; place < inputs.size(); ++place) {
      inputs[place] = build.as(*inputs[place].node).constant(inputs[place].known().reshaped(shapes[place]));
    }
    return build.copy(*weights, inputs);
  };
  return Patch{{}, reshaped, weights};
}

/// A scale or a zero point that is the same everywhere becomes a scalar.
Proposal uniform_parameters(const Node& root, const Context&) {
  for (const std::size_t place : {1, 2}) {
    const Value parameter = root.inputs[place];
    if (parameter.rank() == 0 || !parameter.known() || parameter.known().size() == 0) continue;
    const Tensor first = parameter.known().region(0, parameter.type(), {});
    if (!is_all(parameter, to_reals(first).front())) continue;
    return Patch{.build = [=, &root](const PatchBuilder& build) {
      std::vector<Value> inputs = root.inputs;
      inputs[place] = build.constant(first);
      return build.copy(root, inputs);
    }};
  }
  return {};
}

/// Codes of up to 16 bits survive the round trip through f32.
Proposal round_trip(const Node& root, const Context&) {
  const Node* inner = made_by(root.inputs[0], ops::Dequantize);
  if (inner == nullptr || inner->inputs[1] != root.inputs[1] || inner->inputs[2] != root.inputs[2]) return {};
  const double scale = scalar_of(root.inputs[1]).value_or(0);
  if (root.inputs[0].type() != f32 || size_of(root.output().type()) > 2 || scale < 1e-30 || scale > 1e30) return {};
  return forward(inner->inputs[0]);
}

/// A product of codes is imported in f64, which holds its i32 result exactly. Where that goes straight on to f32, as in
/// a dynamically quantised model, f32 serves.
Proposal product_of_codes(const Node& root, const Context&) {
  const Node* to_integers = made_by(root.inputs[0], ops::Convert);
  if (to_integers == nullptr || root.output().type() != f32 || to_integers->output().type() != i32) return {};
  const Node* product = to_integers->inputs[0].node;
  if (!is_one_of(*product, {&ops::MatMul, &ops::Convolution, &ops::GroupConvolution})) return {};
  for (const Value factor : product->inputs) {
    if (!factor.node->is(ops::Dequantize) || scalar_of(factor.node->inputs[1]) != 1) return {};
  }
  const auto narrowed = [product](const PatchBuilder& build) {
    std::vector<Value> factors = product->inputs;
    for (Value& factor : factors) {
      factor = build.copy(*factor.node, {factor.node->inputs[0], build.scalar(f32, 1), factor.node->inputs[2]});
    }
    return build.copy(*product, factors);
  };
  return Patch{{to_integers, product}, narrowed, product};
}

}  // namespace

const Node* stored_weights(Value value) {
  if (!is_quantized_weights(value)) return nullptr;
  const std::vector<Value>& inputs = value.node->inputs;
  return inputs[1].known() && inputs[2].known() && inputs[0].shape() == value.shape() ? value.node : nullptr;
}

Rules quantization_rules() {
  using namespace ops;
  return {{{&Transpose}, transposed_weights},
          {{&Reshape, &Squeeze, &Unsqueeze}, reshaped_weights},
          {{&Quantize, &Dequantize}, uniform_parameters},
          {{&Quantize}, round_trip},
          {{&Convert}, product_of_codes}};
}

}  // namespace tercet::passes

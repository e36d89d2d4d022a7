#include <cmath>

#include "core/passes/binary_weights.hpp"
#include "core/passes/channel_layout.hpp"
#include "core/passes/matching.hpp"
#include "core/passes/rules/rules.hpp"

namespace tercet::passes {
namespace {

/// Beyond these, and for infinities and NaN, the order of the steps may decide whether a result overflows or what
/// digits it loses.
constexpr float max_scale = 0x1p32F;
constexpr float max_shift = 0x1p16F;

/// The Multiply or Add of f32 by a moderate constant that makes the value, or null.
const Node* step_to(Value value, const Op& op) {
  const Node* node = value.type() == f32 ? made_with_constant(value, op) : nullptr;
  if (node == nullptr) return nullptr;
  const float limit = node->is(ops::Add) ? max_shift : max_scale;
  const auto is_moderate = [&](float element) { return std::abs(element) <= limit; };
  return std::ranges::all_of(node->inputs[1].known().data<float>(), is_moderate) ? node : nullptr;
}

const Tensor& constant_of(const Node* step) { return step->inputs[1].known(); }

/// The root and the steps before it, last first, if they are of these ops and combining their constants makes none
/// larger than the largest.
Nodes chain_of(const Node& root, std::initializer_list<const Op*> kinds) {
  Value value = root.output();
  for (const Op* op : kinds) {
    if (made_with_constant(value, *op) == nullptr) return {};
    value = value.node->inputs[0];
  }
  Nodes steps;
  PartialShape combined;
  std::int64_t largest = 0;
  for (const Node* step = &root; steps.size() < kinds.size(); step = step->inputs[0].node) {
    if (step_to(step->output(), *step->op) == nullptr) return {};
    steps.push_back(step);
    combined = broadcast_shapes(combined, step->inputs[1].shape());
    largest = std::max(largest, element_count(constant_of(step).shape()));
  }
  return element_count(combined) == largest ? steps : Nodes{};
}

/// (x + a) + b and (x * a) * b.
Proposal merge_like_steps(const Node& root, const Context& context) {
  const Nodes steps = chain_of(root, {root.op, root.op});
  if (steps.empty() || context.needs_exact_result) return {};
  const Node* first = steps[1];
  const auto merged = [first, &root](const PatchBuilder& build) {
    return build(*root.op,
                 {first->inputs[0], build.constant(compute(*root.op, {constant_of(first), constant_of(&root)}))});
  };
  return Patch{{first}, merged, first};
}

/// (x * a + b) * c and (x + a) * b + c, as one Multiply and one Add.
Proposal merge_alternating_steps(const Node& root, const Context& context) {
  const Nodes steps = chain_of(root, {root.op, root.is(ops::Add) ? &ops::Multiply : &ops::Add, root.op});
  if (steps.empty() || context.needs_exact_result) return {};
  const auto merged = [steps, &root](const PatchBuilder& build) {
    const Tensor& a = constant_of(steps[2]);
    const Tensor& b = constant_of(steps[1]);
    const Tensor& c = constant_of(steps[0]);
    const Tensor scale = root.is(ops::Add) ? b : compute(ops::Multiply, {a, c});
    const Tensor shift =
        root.is(ops::Add) ? compute(ops::Add, {compute(ops::Multiply, {a, b}), c}) : compute(ops::Multiply, {b, c});
    return build(ops::Add, {build(ops::Multiply, {steps[2]->inputs[0], build.constant(scale)}), build.constant(shift)});
  };
  return Patch{{steps[1], steps[2]}, merged, steps[2]};
}

/// The step's constant with one element for each channel. Null if it varies along another axis, or widens the data.
Tensor per_channel(const Node* step, const ChannelLayout& layout) {
  const Tensor& constant = constant_of(step);
  const Value data = step->inputs[0];
  if (step->output().rank() != data.rank() || data.shape()[layout.axis] != layout.count()) return {};
  if (padded_to_rank(constant.shape(), data.rank())[layout.axis] != element_count(constant.shape())) return {};
  if (constant.size() != 1) return element_count(constant.shape()) == layout.count() ? constant : Tensor();
  const Tensor spread(f32, {layout.count()});
  std::ranges::fill(spread.data<float>(), constant.data<float>()[0]);
  return spread;
}

/// The layer on `data`, with its weights scaled by channel.
Value with_scaled_weights(const PatchBuilder& build, const Node& layer, Value data, const ChannelLayout& layout,
                          const Tensor& scales) {
  const Tensor& weights = layer.inputs[1].known();
  const Tensor scaled(f32, weights.shape());
  const float* from = weights.data<float>().data();
  float* to = scaled.data<float>().data();
  const std::span<const float> factors = scales.data<float>();
  layout.for_each_run([&](std::int64_t channel, std::int64_t first) {
    std::transform(from + first, from + first + layout.inner, to + first,
                   [scale = factors[channel]](float weight) { return weight * scale; });
  });
  std::vector<Value> inputs = layer.inputs;
  inputs[0] = data;
  inputs[1] = build.as(*layer.inputs[1].node).constant(scaled);
  return build.copy(layer, inputs);
}

/// layer(x) * scale and (layer(x) + bias) * scale.
Proposal scale_after_layer(const Node& root, const Context&) {
  const Node* bias = made_with_constant(root.inputs[0], ops::Add);
  const Node* layer = (bias != nullptr ? bias : &root)->inputs[0].node;
  const std::optional<ChannelLayout> layout = layout_of(*layer, Side::output);
  if (!layout || step_to(root.output(), ops::Multiply) == nullptr) return {};
  if (root.output().rank() != layer->output().rank()) return {};
  if (bias != nullptr && chain_of(root, {&ops::Multiply, &ops::Add}).empty()) return {};
  if (layer->output().shape()[layout->axis] != root.output().shape()[layout->axis]) return {};
  const Tensor scales = per_channel(&root, *layout);
  if (!scales) return {};

  Nodes absorbed = constant_if_large(layer->inputs[1]);
  absorbed.push_back(layer);
  if (bias != nullptr) absorbed.push_back(bias);
  const auto folded = [=, &root](const PatchBuilder& build) {
    const Value result = with_scaled_weights(build, *layer, layer->inputs[0], *layout, scales);
    if (bias == nullptr) return result;
    return build.copy(*bias, {result, build.constant(compute(ops::Multiply, {constant_of(bias), constant_of(&root)}))});
  };
  return Patch{absorbed, folded, layer};
}

/// Whether the inputs of some binary filter have scales of different sizes. The FPGA's binary image would refuse it.
bool would_spoil_binary_weights(const Node& layer, const ChannelLayout& inputs, const Tensor& scales) {
  const std::span<const float> factors = scales.data<float>();
  for (std::int64_t channel = 0; channel < inputs.count(); ++channel) {
    if (std::abs(factors[channel]) != std::abs(factors[channel - channel % inputs.channels])) {
      return has_binary_weights(layer);
    }
  }
  return false;
}

/// layer(x * scale). A shift is never folded this way: the padding would not get it.
Proposal scale_before_layer(const Node& root, const Context&) {
  const DataSource source(root.inputs[0]);
  const Node* scale = step_to(source.value, ops::Multiply);
  std::optional<ChannelLayout> layout = scale != nullptr ? layout_of(root, Side::input) : std::nullopt;
  if (!layout) return {};
  layout->axis = source.order[layout->axis];
  const Tensor scales = per_channel(scale, *layout);
  if (!scales || would_spoil_binary_weights(root, *layout, scales)) return {};
  Nodes absorbed = constant_if_large(root.inputs[1]);
  absorbed.push_back(scale);
  absorbed.insert(absorbed.end(), source.between.begin(), source.between.end());
  const auto folded = [=, &root](const PatchBuilder& build) {
    return with_scaled_weights(build, root, source.rebuilt(build, scale->inputs[0]), *layout, scales);
  };
  return Patch{absorbed, folded};
}

/// Gives a bias the shape that devices look for: [1, C, 1, ...] after a convolution, and [C] after a MatMul.
Proposal usual_bias_shape(const Node& root, const Context&) {
  const Node& layer = *root.inputs[0].node;
  const std::optional<ChannelLayout> layout = layout_of(layer, Side::output);
  if (!layout || !root.inputs[1].known()) return {};
  Shape shape{layout->count()};
  if (!layer.is(ops::MatMul)) {
    shape.assign(layer.output().rank(), 1);
    shape[1] = layout->count();
  }
  const Tensor bias = constant_of(&root).shape() != shape ? per_channel(&root, *layout) : Tensor();
  if (!bias) return {};
  return Patch{.build = [=, &root](const PatchBuilder& build) {
    return build.copy(root, {root.inputs[0], build.constant(bias.reshaped(shape))});
  }};
}

Ops weighted_ops() {
  Ops all = convolution_ops();
  all.push_back(&ops::MatMul);
  return all;
}

}  // namespace

Rules scale_chain_rules() {
  return {{{&ops::Add, &ops::Multiply}, merge_like_steps}, {{&ops::Add, &ops::Multiply}, merge_alternating_steps}};
}

Rules weight_rules() {
  return {{{&ops::Multiply}, scale_after_layer}, {weighted_ops(), scale_before_layer}, {{&ops::Add}, usual_bias_shape}};
}

}  // namespace tercet::passes

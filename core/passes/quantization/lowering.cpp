#include "core/passes/graph_copy.hpp"
#include "core/passes/matching.hpp"
#include "core/passes/quantization/quantization.hpp"
#include "core/passes/sweep.hpp"
#include "tercet/plugin/layer_builder.hpp"

namespace tercet::passes {
namespace {

using Values = std::vector<Value>;

/// A constant in place of the nodes that would compute it.
Value settled(const Builder& build, Value value) { return value.known() ? build.constant(value.known()) : value; }

/// The lowest and the highest code of a Quantize, less its zero point.
std::pair<Value, Value> centred_limits(const LayerBuilder& build, const Values& inputs) {
  const CodeRange range(inputs[2].type());
  const Value zero = build.convert(inputs[2], inputs[0].type());
  return {settled(build, build.subtract(range.lowest, zero)), settled(build, build.subtract(range.highest, zero))};
}

Value rounded_quotient(const LayerBuilder& build, const Values& inputs) {
  return build(ops::Round, {build.divide(inputs[0], inputs[1])}, {{"mode", "half_to_even"}});
}

Value quantize_in_pieces(const LayerBuilder& build, const Values& inputs) {
  const CodeRange range(inputs[2].type());
  const Value codes = build.add(rounded_quotient(build, inputs), build.convert(inputs[2], inputs[0].type()));
  return build.convert(build(ops::Clamp, {codes}, {{"min", range.lowest}, {"max", range.highest}}), inputs[2].type());
}

Value dequantize_in_pieces(const LayerBuilder& build, const Values& inputs) {
  const ElementType type = inputs[1].type();
  const Value codes = build.convert(inputs[0], type);
  return build.multiply(is_all(inputs[2], 0) ? codes : build.subtract(codes, build.convert(inputs[2], type)),
                        inputs[1]);
}

/// A Dequantize of a Quantize with the same zero point, with no integers between them.
Value round_trip(const LayerBuilder& build, const Values& quantize, Value scale, bool rounds) {
  const auto [low, high] = centred_limits(build, quantize);
  if (rounds) return build.multiply(build.clamp(rounded_quotient(build, quantize), low, high), scale);
  const Value held = build.clamp(quantize[0], build.multiply(low, quantize[1]), build.multiply(high, quantize[1]));
  return build.multiply(held, build.divide(scale, quantize[1]));
}

Value fake_quantize_in_pieces(const LayerBuilder& build, const Values& inputs, double steps, bool rounds) {
  const Value low = inputs[1];
  const Value high = inputs[2];
  const bool is_ordered = is_all(build(ops::Less, {low, high}), 1);
  Value level = build.subtract(is_ordered ? build.clamp(inputs[0], low, high) : inputs[0], low);
  level = build.multiply(level, build.divide(steps, build.subtract(high, low)));
  if (rounds) level = build(ops::Round, {level}, {{"mode", "half_to_even"}});
  if (!is_ordered) {
    level = build.select(build(ops::Greater, {inputs[0], build(ops::Maximum, {low, high})}), steps, level);
    level = build.select(build(ops::LessEqual, {inputs[0], build(ops::Minimum, {low, high})}), 0.0, level);
  }
  return build.add(build.multiply(level, build.divide(build.subtract(inputs[4], inputs[3]), steps)), inputs[3]);
}

/// Null for a node that stays.
Value lowered(GraphCopy& copy, const Node& node, QuantizationSupport support) {
  const LayerBuilder build(copy.graph(), node.layers);
  const Values inputs = copy.inputs_of(node);
  const bool rounds = support != QuantizationSupport::clamping;
  if (std::ranges::all_of(inputs, [](Value input) { return static_cast<bool>(input.known()); })) {
    std::vector<Tensor> constants(inputs.size());
    std::ranges::transform(inputs, constants.begin(), &Value::known);
    return build.constant(evaluate(node, constants).front());
  }
  if (node.is(ops::FakeQuantize)) {
    return fake_quantize_in_pieces(build, inputs, static_cast<double>(node.attributes.integer("levels") - 1), rounds);
  }
  if (support == QuantizationSupport::integers && has_scalar_step(node)) return {};
  if (node.is(ops::Quantize)) return quantize_in_pieces(build, inputs);
  const Node* quantize = made_by(node.inputs[0], ops::Quantize);
  if (quantize != nullptr && quantize->inputs[2] == node.inputs[2] && quantize->inputs[1].type() == inputs[1].type()) {
    return round_trip(build, copy.inputs_of(*quantize), inputs[1], rounds);
  }
  return dequantize_in_pieces(build, inputs);
}

Graph with_integer_products(const Graph& graph) {
  const auto stage_of = [](const Rules& rules) {
    Stage stage{quantization_rules()};
    stage.rules.insert(stage.rules.end(), rules.begin(), rules.end());
    return stage;
  };
  // What one sweep builds inside a patch is offered to the rules, and merged with its twins, only by the next.
  const Stage moving = stage_of(code_movement_rules());
  Draft draft = sweep(graph, graph.nodes(), moving);
  draft = sweep(draft.graph, draft.homes, moving);
  return finish(sweep(draft.graph, draft.homes, stage_of(integer_product_rules())), graph);
}

Graph lower_each(const Graph& graph, QuantizationSupport support) {
  GraphCopy copy(graph);
  for (const Node* node : graph.nodes()) {
    if (const Value result = is_quantization(*node) ? lowered(copy, *node, support) : Value()) {
      copy.bind(node->output(), result);
    } else {
      copy.copy(*node);
    }
  }
  return copy.finish();
}

}  // namespace

Value quantization_for_ir(const Builder& builder, const Op& op, const Values& inputs) {
  const LayerBuilder build(builder);
  if (&op == &ops::Dequantize) return dequantize_in_pieces(build, inputs);
  const ElementType type = inputs[2].type();
  if (!is_eight_bits(type) || !inputs[2].known() || inputs[0].type() != f32) return quantize_in_pieces(build, inputs);
  // The scale stays a Divide of its own, since the limits of a FakeQuantize would not hold its last bit.
  const CodeRange range(type);
  const auto [low, high] = centred_limits(build, inputs);
  const Values operands{build.divide(inputs[0], inputs[1]), low, high, build.scalar(f32, range.lowest),
                        build.scalar(f32, range.highest)};
  return build.convert(build(ops::FakeQuantize, operands, {{"levels", 256}}), type);
}

Graph lower_quantization(const Graph& graph, QuantizationSupport support, bool fuses) {
  if (support == QuantizationSupport::integers && fuses) return lower_each(with_integer_products(graph), support);
  return lower_each(graph, support);
}

}  // namespace tercet::passes

#include <cmath>

#include "core/passes/graph_copy.hpp"
#include "core/passes/matching.hpp"
#include "core/passes/passes.hpp"
#include "core/passes/quantization/quantization.hpp"
#include "tercet/plugin/attention.hpp"
#include "tercet/plugin/layer_builder.hpp"

namespace tercet {
namespace {

using namespace passes;

/// Query i sees the keys up to i.
Value hide_later_keys(const LayerBuilder& build, Value scores, Value query, Value key) {
  const Value is_visible = build(ops::LessEqual, {build.count_to(build.size(key, -2)),
                                                  build.unsqueeze(build.count_to(build.size(query, -2)), {1})});
  return build(ops::Select, {is_visible, scores, build.scalar(scores.type(), -infinity)});
}

Value attention_in_pieces(const LayerBuilder& build, const std::vector<Value>& inputs, const Attributes& attributes) {
  Value scores = build(ops::MatMul, {inputs[0], inputs[1]}, {{"transpose_b", true}});
  scores = build(ops::Multiply, {scores, inputs[4]});
  if (attributes.flag("causal")) {
    scores = hide_later_keys(build, scores, inputs[0], inputs[1]);
  } else {
    if (hides_scores(inputs)) {
      const Value zero = build.scalar(scores.type(), 0);
      scores = build(ops::Select, {build(ops::NotEqual, {inputs[hidden_scores_input], zero}), zero, scores});
    }
    if (scalar_of(inputs[3]) != 0) scores = build(ops::Add, {scores, inputs[3]});
  }
  Value weights = build(ops::Softmax, {scores}, {{"axis", scores.rank() - 1}});
  if (attributes.flag("nan_as_zero")) {
    weights = build(ops::Select, {build(ops::IsNaN, {weights}), build.scalar(weights.type(), 0), weights});
  }
  return build(ops::MatMul, {weights, inputs[2]});
}

/// The IR's attention has no `nan_as_zero`, hides no scores, and takes neither plain matrices nor a mask of rank 1.
bool is_attention_beyond_ir(const Node& node) {
  if (!node.is(ops::ScaledDotProductAttention)) return false;
  const auto is_matrix = [](Value input) { return input.rank() < 3; };

  return node.attributes.flag("nan_as_zero") || hides_scores(node.inputs) || node.inputs[3].rank() == 1 ||
         std::ranges::any_of(std::span(node.inputs).first(3), is_matrix);
}

/// The IR's attributes hold only finite numbers.
bool is_open_clamp(const Node& node) {
  return node.is(ops::Clamp) && (std::isinf(node.attributes.real("min")) || std::isinf(node.attributes.real("max")));
}

Value clamp_in_pieces(const LayerBuilder& build, Value x, const Attributes& attributes) {
  const double low = is_float(x.type()) ? attributes.real("min") : std::ceil(attributes.real("min"));
  const double high = is_float(x.type()) ? attributes.real("max") : std::floor(attributes.real("max"));
  if (low > -infinity) x = build(ops::Maximum, {x, build.scalar(x.type(), low)});
  return high < infinity ? build(ops::Minimum, {x, build.scalar(x.type(), high)}) : x;
}

}  // namespace

Graph lower_for_ir(const Graph& graph) {
  GraphCopy copy(graph);
  for (const Node* node : graph.nodes()) {
    if (is_attention_beyond_ir(*node)) {
      copy.bind(node->output(),
                attention_in_pieces({copy.graph(), node->layers}, copy.inputs_of(*node), node->attributes));
    } else if (is_open_clamp(*node)) {
      copy.bind(node->output(),
                clamp_in_pieces({copy.graph(), node->layers}, copy.image(node->inputs[0]), node->attributes));
    } else if (node->is(ops::Quantize) || node->is(ops::Dequantize)) {
      copy.bind(node->output(), quantization_for_ir({copy.graph(), node->layers}, *node->op, copy.inputs_of(*node)));
    } else {
      copy.copy(*node);
    }
  }
  return copy.finish();
}

}  // namespace tercet

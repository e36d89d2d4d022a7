#pragma once

#include "core/passes/patch.hpp"
#include "tercet/plugin/quantization.hpp"

// The passes on quantised graphs.
namespace tercet::passes {

inline bool is_eight_bits(ElementType type) { return type == u8 || type == i8; }
inline bool is_quantization(const Node& node) {
  return node.is(ops::Quantize) || node.is(ops::Dequantize) || node.is(ops::FakeQuantize);
}
/// Whether the value is a Dequantize of constant weights.
inline bool is_quantized_weights(Value value) {
  return !value.node->inputs.empty() && holds_quantized_weights(*value.node->op, value.node->inputs[0].info());
}

/// Finds Quantize and Dequantize in the forms that the IR gives them. Of dequantised constants, only weights are left
/// unfolded. Empty for a graph that is not quantised.
std::optional<Graph> recognize_quantization(const Graph& graph);

/// Brings quantised weights next to their layer, and drops needless steps.
Rules quantization_rules();

/// A Quantize or a Dequantize in ops of the IR, in the form from which OpenVINO too infers integer layers.
Value quantization_for_ir(const Builder& build, const Op& op, const std::vector<Value>& inputs);

/// What a device can do with a quantised graph.
enum class QuantizationSupport : std::uint8_t {
  integers,  ///< It has Quantize and Dequantize.
  rounding,  ///< It computes the same values in floats.
  clamping,  ///< It cannot round, so activations are only held to their ranges.
};
/// Leaves only what the device can run. Weights that no layer takes as integers become floats.
Graph lower_quantization(const Graph& graph, QuantizationSupport support);

}  // namespace tercet::passes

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

/// That Dequantize, if all of its inputs are known and none widens the codes. Else null.
const Node* stored_weights(Value value);
/// Whether a Quantize or a Dequantize is between f32 and u8, with one known, positive scale and one known zero point.
bool has_one_step(const Node& node);

/// Finds Quantize and Dequantize in the forms that the IR gives them. Of dequantised constants, only weights are left
/// unfolded. Empty for a graph that is not quantised.
std::optional<Graph> recognize_quantization(const Graph& graph);

/// Brings quantised weights next to their layer, and drops needless steps.
Rules quantization_rules();
/// Makes activations u8, and moves and pools them as such.
Rules code_movement_rules();
/// Makes IntegerProducts.
Rules integer_product_rules();

/// A Quantize or a Dequantize in ops of the IR, in the form from which OpenVINO too infers integer layers.
Value quantization_for_ir(const Builder& build, const Op& op, const std::vector<Value>& inputs);

/// What a device can do with a quantised graph.
enum class QuantizationSupport : std::uint8_t {
  integers,  ///< It has IntegerProduct, and Quantize and Dequantize between f32 and 8 bits with one scale.
  rounding,  ///< It computes the same values in floats.
  clamping,  ///< It cannot round, so activations are only held to their ranges.
};
/// Leaves only what the device can run. `fuses` makes IntegerProducts where it has them. Weights that no layer takes as
/// integers become floats.
Graph lower_quantization(const Graph& graph, QuantizationSupport support, bool fuses);

}  // namespace tercet::passes

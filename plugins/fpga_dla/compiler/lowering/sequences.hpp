#pragma once

#include "plugins/fpga_dla/compiler/lowering/lowering.hpp"

// Recurrent layers have their channels last, and exporters surround them with transposes and reshapes. None of those
// moves anything: the overlay keeps the steps as columns, and the host reads and writes any order.
namespace tercet::fpga {

bool is_recurrent(const Node& node);

/// Whether the node is such a transpose or reshape: one behind a recurrent layer, or on the way to one.
bool is_sequence_view(const Scene& scene, const Node& node);

/// Why a node cannot stand beside the recurrent layers that make its inputs or read its output; empty if it can.
std::string neighbour_refusal(const Scene& scene, const Node& node);

/// A recurrent layer's input or first state, with the steps as columns. A state gets exactly `state_lanes`.
FeatureMap read_sequence(Lowering& lowering, Value x);
FeatureMap read_state(Lowering& lowering, Value state, const Ints& state_lanes);

/// The features that hold a value, if it is a recurrent layer's result or such a view.
std::optional<FeatureMap> sequence_output(Lowering& lowering, Value value);
/// Makes the layout of those features give the value in its own order.
void order_output(const Scene& scene, Value value, Layout& layout);

}  // namespace tercet::fpga

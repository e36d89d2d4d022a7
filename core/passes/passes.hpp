#pragma once

#include "tercet/options.hpp"
#include "tercet/plugin/graph.hpp"

// Transformations of whole graphs. Each keeps the order, names and types of the inputs and outputs.
namespace tercet {

/// Folds constants and known shapes, removes dead nodes and no-ops, folds scales into weights, sinks and cancels
/// transposes, and recognises composite ops. The same graph always gives the same result.
Graph optimize(const Graph& graph);

/// Turns arithmetic on f16 and bf16 into f32. An explicit Convert of computed data to those types still rounds.
Graph widen_to_f32(const Graph& graph);

/// Replaces what the IR cannot express.
Graph lower_for_ir(const Graph& graph);

/// Stores f32 weights as f16 behind a Convert, apart from tensors that f16's range would damage.
Graph compress_to_f16(const Graph& graph);

/// Gives the named inputs new shapes. Throws on an unknown name, and names the layer that cannot take them.
Graph reshape_inputs(const Graph& graph, const InputShapes& shapes);

}  // namespace tercet

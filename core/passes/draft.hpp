#pragma once

#include "core/passes/patch.hpp"

namespace tercet::passes {

/// A graph between sweeps. It may hold dead nodes, and each node has only its main layer: the others are found
/// through `homes`, so that no list of layers is copied as it grows.
struct Draft {
  Graph graph;
  /// For each node of the original graph, the node that now stands for its layers, or null.
  Nodes homes;
  /// Whether the sweep that made it applied a patch.
  bool patched = false;
};

/// Whether the elements of all of its outputs are known, so that it needs no inputs.
bool is_known(const Node& node);

/// For each value, its uses by the graph's outputs and by the nodes that they need.
std::vector<std::size_t> count_uses(const Graph& graph);
bool is_used(const Node& node, const std::vector<std::size_t>& uses);

/// The draft without its dead nodes, and with all layers of `original` in place.
Graph finish(const Draft& draft, const Graph& original);

}  // namespace tercet::passes

#pragma once

#include <span>
#include <vector>

#include "tercet/plugin/graph.hpp"

namespace tercet {

/// Some nodes of a graph, as a graph of their own.
struct Subgraph {
  Graph graph;
  /// The whole graph's value for each of this one's, by id.
  std::vector<Value> origins;

  Value origin(Value value) const { return origins[value.id()]; }
};

/// Copies `nodes`, which are in order and hold no Parameter. What they or `outputs` take from elsewhere becomes a
/// constant if it is known, and otherwise an input.
Subgraph extract_subgraph(std::span<const Node* const> nodes, std::span<const Value> outputs);

/// The nodes that must run to give the graph's outputs, in order: none that is dead, an input, or already known.
std::vector<const Node*> working_nodes(const Graph& graph);

std::vector<Value> output_values(const Graph& graph);

}  // namespace tercet

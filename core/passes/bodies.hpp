#pragma once

#include <functional>
#include <optional>

#include "core/graph/bodies.hpp"

// How passes reach into branches and loops.
namespace tercet::passes {

using Pass = std::function<Graph(const Graph&)>;

bool contains_bodies(const Graph& graph);
/// Calls `visit` with each node, and after it with those of its bodies.
void for_all_nodes(const Graph& graph, const std::function<void(const Node&)>& visit);

/// The node's attributes, with `pass` applied to each body. The pass keeps the ports.
Attributes with_bodies_through(const Node& node, const Pass& pass);
/// Applies a pass that looks at one graph to every body, innermost first, and then to the graph.
Graph apply_everywhere(const Graph& graph, const Pass& pass);

/// Replaces each If whose condition is known by that branch. Nothing if there is none.
std::optional<Graph> inline_decided_branches(const Graph& graph);

/// Moves known inputs into the bodies as constants, takes out the ports that nothing needs, and applies `optimize`
/// to each body.
Graph specialize_bodies(const Graph& graph, const Pass& optimize);

}  // namespace tercet::passes

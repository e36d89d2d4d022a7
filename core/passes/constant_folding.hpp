#pragma once

#include "tercet/plugin/graph.hpp"

namespace tercet::passes {

/// The outputs of `node` for these inputs. Empty if they would be far larger than the inputs, or slow to compute, or
/// if the budget has no more for folding.
std::vector<Tensor> fold(const Node& node, std::span<const Tensor> inputs);

/// Runs passes on `graph` within a budget that grows with its nodes and its weights.
Graph within_budget_for(const Graph& graph, const std::function<Graph()>& passes);

}  // namespace tercet::passes

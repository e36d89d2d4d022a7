#pragma once

#include "tercet/plugin/graph.hpp"

// An If whose branches differ in rank is replaced by one of them, behind a check that fails the requests for the other.
namespace tercet {

/// [1], by way of a node that fails unless `condition` is `wanted`. `layer` is the If's name.
Value add_branch_check(Graph& graph, const std::string& layer, Value condition, bool wanted);
bool is_branch_check(const Node& node);
/// `x`, in a form whose elements cannot be had without the check.
Value behind_check(Graph& graph, Value x, Value check);

}  // namespace tercet

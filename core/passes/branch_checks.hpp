#pragma once

#include "tercet/plugin/graph.hpp"

namespace tercet::passes {

/// For a graph that was just read. Where only the shape of an If's result is used, its check would be dropped as dead,
/// and the shape would be the wrong branch's. This puts the graph's first output behind each such check.
Graph keep_branch_checks(Graph graph);

}  // namespace tercet::passes

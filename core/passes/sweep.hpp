#pragma once

#include "core/passes/draft.hpp"

namespace tercet::passes {

struct Stage {
  /// Tried in this order. The first patch that is safe is applied.
  Rules rules;
  /// Leaves transposed constant matrices unfolded, so that a MatMul can take them as they lie.
  bool keeps_transposed_weights = false;
};

/// Copies the nodes that the outputs need into a new graph, in order. On the way it folds constants, merges nodes
/// that compute the same, and offers every other node to the rules. Rules see the new graph, so each finds the
/// inputs of its root already rewritten. `homes` are those of the draft that holds `source`, or else its nodes.
Draft sweep(const Graph& source, const Nodes& homes, const Stage& stage);

}  // namespace tercet::passes

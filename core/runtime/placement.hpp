#pragma once

#include "core/runtime/assignment.hpp"

namespace tercet {

/// A model's graph as devices are given it, optimised and with f32 arithmetic, and where each node runs.
struct Placement {
  Placement(const Graph& source, const Target& target);

  /// For users. What core computes itself, as it does shape arithmetic, is on "REFERENCE".
  std::vector<LayerPlacement> describe(const Target& target) const;
  /// Throws, listing them all, if there are layers that no device takes.
  void require_support(const Target& target) const;

  Graph graph;
  std::vector<const Node*> nodes;
  std::vector<Assignment> assignments;
};

}  // namespace tercet

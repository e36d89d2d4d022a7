#pragma once

#include "core/runtime/assignment.hpp"
#include "core/runtime/variables.hpp"

namespace tercet {

class UnsupportedLayers;

/// A model's graph as a target's devices are given it: optimised, and with f32 arithmetic.
struct PreparedGraph {
  Graph graph;
};
PreparedGraph prepare_graph(const Graph& source, const Target& target);

/// Where each node of such a graph runs.
struct Placement {
  Placement(PreparedGraph prepared, const Target& target);
  Placement(const Graph& source, const Target& target) : Placement(prepare_graph(source, target), target) {}
  /// For a body of a graph that has been prepared.
  Placement(Body body, const Target& target);

  /// For users. What core computes itself, as it does shape arithmetic, is on "REFERENCE".
  std::vector<LayerPlacement> describe(const Target& target) const;
  /// Throws, listing them all, if there are layers that no device takes.
  void require_support(const Target& target) const;

  /// Its ports end with those of the variables.
  Body graph;
  std::vector<Variable> variables;
  std::vector<const Node*> nodes;
  /// Both by node index.
  std::vector<Assignment> assignments;
  std::vector<std::vector<Placement>> bodies;

 private:
  void assign(const Target& target);
  void describe(const Target& target, std::size_t& part_count, std::vector<LayerPlacement>& placements) const;
  void list_refusals(UnsupportedLayers& unsupported) const;
};

}  // namespace tercet

#pragma once

#include <vector>

#include "tercet/plugin/graph.hpp"

namespace tercet {

/// A piece of a graph whose sizes all follow from its inputs, or else one made of ops that are sized by their data.
struct Part {
  Graph graph;
  bool sized_by_data = false;
  /// Where a request keeps the tensor of each of the part's ports.
  std::vector<std::size_t> input_slots;
  std::vector<std::size_t> output_slots;
};

struct Partition {
  /// In the order in which they run.
  std::vector<Part> parts;
  /// The graph's inputs come first, then its outputs, then the tensors that pass between parts.
  std::size_t slot_count = 0;
};

/// Cuts a graph wherever a size depends on computed data. Most graphs stay in one part.
Partition partition_by_sizes(const Graph& graph);

}  // namespace tercet

#pragma once

#include <vector>

#include "core/runtime/placement.hpp"

namespace tercet {

struct Partition;

/// A piece of a graph for one device, whose sizes all follow from its inputs; or one that core runs itself.
struct Part {
  Graph graph;
  /// A member of the target, or `Target::host`.
  std::size_t member = 0;
  /// Where a request keeps the tensor of each of the part's ports.
  std::vector<std::size_t> input_slots;
  std::vector<std::size_t> output_slots;
  /// Those of an If or a Loop, which is then the part's only work.
  std::vector<Partition> bodies;
};

struct Partition {
  /// In the order in which they run.
  std::vector<Part> parts;
  /// The graph's inputs come first, then its outputs, then the tensors that pass between parts.
  std::size_t slot_count = 0;
};

/// Cuts out the parts that `assign_nodes` has chosen. On one device, most graphs stay in one part.
Partition cut_into_parts(const Placement& placement);

}  // namespace tercet

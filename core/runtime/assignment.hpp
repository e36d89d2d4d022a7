#pragma once

#include <optional>
#include <span>
#include <tuple>

#include "core/runtime/target.hpp"

namespace tercet {

/// Level, member and `Assignment::alone`. Parts run in this order.
using PartKey = std::tuple<std::size_t, std::size_t, std::size_t>;

/// Where a node runs. Nodes with the same level and member form one part, and a value only ever passes to a part
/// of a higher level, so parts cannot depend on each other in a circle.
struct Assignment {
  std::size_t level = 0;
  /// A member of the target, or `Target::host` for an op that is sized by its data.
  std::size_t member = 0;
  /// Sets an If or a Loop apart from all other nodes; else 0.
  std::size_t alone = 0;
  /// Core computes it for each plan, in the part of its inputs, since it follows from shapes alone.
  bool from_shapes = false;
  /// No device can run it.
  bool refused = false;
  /// Why each device before its own does not.
  std::string reason{};

  PartKey part() const { return {level, member, alone}; }
};

/// By node index, for `nodes`, which are the graph's working ones. Parts end where the device changes, and where
/// a size depends on computed data.
std::vector<Assignment> assign_nodes(const Graph& graph, std::span<const Node* const> nodes, const Target& target);

}  // namespace tercet

#pragma once

#include <array>
#include <set>

#include "model_optimizer/tensorflow/source_model.hpp"

// TensorFlow 1 writes control flow into the graph itself, with Switch, Merge, Enter and Exit nodes. This finds the
// branches and loops that they stand for.
namespace tercet::tensorflow {

struct CondRegion {
  Port predicate;
  /// The nodes that give its results.
  std::vector<std::size_t> merges{};
  /// For false and for true: what each of `merges` is given.
  std::array<std::vector<Port>, 2> results{};
  /// What the branches read from outside.
  std::vector<Port> entries{};
};

struct LoopRegion {
  struct Variable {
    /// The node that stands for it in the loop.
    std::size_t merge;
    Port initial;
    Port next;
    std::vector<std::size_t> exits{};
  };
  std::optional<Port> condition{};
  std::vector<Variable> variables{};
  /// What the loop reads from outside.
  std::vector<Port> entries{};
};

/// A node's place in a region: its index in `CondRegion::merges` or `LoopRegion::variables`.
template <class Region>
using Members = std::unordered_map<std::size_t, std::pair<std::shared_ptr<Region>, std::size_t>>;

struct Regions {
  /// By their Merge nodes. A Merge that is in neither has no structure that Tercet knows.
  Members<CondRegion> conds;
  /// By their Merge and Exit nodes.
  Members<LoopRegion> loops;
  /// The lists that an op concatenates.
  std::set<Port> concatenated;
};

Regions find_regions(const SourceGraph& graph);

}  // namespace tercet::tensorflow

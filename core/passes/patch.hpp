#pragma once

#include <functional>
#include <optional>

#include "core/passes/size_facts.hpp"
#include "tercet/plugin/builder.hpp"

namespace tercet::passes {

using Nodes = std::vector<const Node*>;
using Ops = std::vector<const Op*>;

/// Builds a replacement. Its nodes are named after the patch's main layer, unless made by `as` or `copy`.
class PatchBuilder : public Builder {
 public:
  PatchBuilder(Graph& graph, const Node& main) : Builder(graph, {main.name()}), target_(&graph) {}

  /// For nodes that take the place of `node`.
  PatchBuilder as(const Node& node) const { return {*target_, node}; }
  /// The first output of a node like `node` that reads `inputs`.
  Value copy(const Node& node, std::vector<Value> inputs) const {
    return as(node)(*node.op, std::move(inputs), node.attributes);
  }

 private:
  Graph* target_;
};

/// A rule's proposal to replace the first output of the node that it was offered: the root.
struct Patch {
  /// Nodes before the root that must go away with it. The patch is dropped if anything else needs one of them.
  Nodes absorbed{};
  /// Gives the replacement. The patch is dropped unless that has the root's type and all of its known sizes.
  std::function<Value(const PatchBuilder&)> build{};
  /// The layer that names the replacement; the root if null.
  const Node* main = nullptr;
};
using Proposal = std::optional<Patch>;

/// Replaces the root by a value that is already there.
inline Patch forward(Value value) {
  return {.build = [value](const PatchBuilder&) { return value; }};
}

/// What a rule may know beyond the nodes themselves.
struct Context {
  const SizeFacts& facts;
  const std::vector<std::size_t>& use_counts;
  /// The root's result is soon rounded to a whole number or compared, which would magnify a change in its last bit.
  bool needs_exact_result = false;

  /// Counts the graph's outputs too, and readers that the sweep has yet to reach.
  std::size_t uses(Value value) const { return use_counts[value.id()]; }
};

struct Rule {
  /// The ops of the roots that it is offered.
  Ops ops;
  Proposal (*propose)(const Node& root, const Context& context);
};
using Rules = std::vector<Rule>;

}  // namespace tercet::passes

#include "core/passes/branch_checks.hpp"

#include "core/graph/branch_check.hpp"
#include "core/passes/bodies.hpp"
#include "core/passes/graph_copy.hpp"
#include "tercet/plugin/ops.hpp"

namespace tercet::passes {
namespace {

/// By node: whether an output is sure to need its elements. A body may read only the shape of what it is given.
std::vector<bool> find_computed(const Graph& graph) {
  std::vector<bool> computed(graph.nodes().size());
  for (const GraphPort& output : graph.outputs()) computed[output.value.node->index] = true;
  for (std::size_t index = computed.size(); index-- > 0;) {
    const Node& node = *graph.nodes()[index];
    if (!computed[index] || node.is(ops::ShapeOf) || has_bodies(*node.op)) continue;
    for (const Value input : node.inputs) computed[input.node->index] = true;
  }
  return computed;
}

Graph with_checked_output(const Graph& graph) {
  const std::vector<bool> computed = find_computed(graph);
  GraphCopy copy(graph);
  std::vector<Value> checks;
  for (const Node* node : graph.nodes()) {
    const Node& image = copy.copy(*node);
    if (is_branch_check(*node) && !computed[node->index]) checks.push_back(image.output());
  }
  for (const GraphPort& output : graph.outputs()) {
    Value value = copy.image(output.value);
    for (const Value check : checks) value = behind_check(copy.graph(), value, check);
    checks.clear();
    copy.graph().add_output(output.names, value);
  }
  return std::move(copy.graph());
}

}  // namespace

Graph keep_branch_checks(Graph graph) {
  bool has_checks = false;
  for_all_nodes(graph, [&](const Node& node) { has_checks = has_checks || is_branch_check(node); });
  return has_checks ? apply_everywhere(graph, with_checked_output) : std::move(graph);
}

}  // namespace tercet::passes

#include "core/passes/draft.hpp"

#include <algorithm>
#include <unordered_set>

#include "core/passes/graph_copy.hpp"
#include "tercet/plugin/ops.hpp"

namespace tercet::passes {
namespace {

/// The node's own layer, then those of the nodes that it stands for, each once.
Layers layers_of(const Node& node, const Nodes& sources) {
  if (sources.size() == 1 && sources[0]->name() == node.name()) return sources[0]->layers;
  Layers layers{node.name()};
  std::unordered_set<std::string_view> seen{node.name()};
  for (const Node* source : sources) {
    for (const std::string& layer : source->layers) {
      if (seen.insert(layer).second) layers.push_back(layer);
    }
  }
  return layers;
}

}  // namespace

bool is_known(const Node& node) {
  return std::ranges::all_of(node.outputs, [](const TensorInfo& output) { return static_cast<bool>(output.value); });
}

std::vector<std::size_t> count_uses(const Graph& graph) {
  std::vector<std::size_t> uses(graph.value_count());
  for (const GraphPort& output : graph.outputs()) ++uses[output.value.id()];
  for (std::size_t index = graph.nodes().size(); index-- > 0;) {
    const Node& node = *graph.nodes()[index];
    if (!is_used(node, uses) || is_known(node)) continue;
    for (const Value input : node.inputs) ++uses[input.id()];
  }
  return uses;
}

bool is_used(const Node& node, const std::vector<std::size_t>& uses) {
  return std::ranges::any_of(std::span(uses).subspan(node.first_value_id, node.outputs.size()),
                             [](std::size_t count) { return count > 0; });
}

Graph finish(const Draft& draft, const Graph& original) {
  std::vector<Nodes> sources(draft.graph.nodes().size());
  for (const Node* node : original.nodes()) {
    if (const Node* home = draft.homes[node->index]) sources[home->index].push_back(node);
  }
  const std::vector<std::size_t> uses = count_uses(draft.graph);
  GraphCopy copy(draft.graph);
  for (const Node* node : draft.graph.nodes()) {
    if (node->is(ops::Parameter)) {
      copy.copy(*node);
    } else if (is_known(*node)) {
      for (std::size_t port = 0; port < node->outputs.size(); ++port) {
        const Value value = node->output(port);
        if (uses[value.id()] > 0) copy.bind(value, copy.graph().add_constant(value.known(), node->layers));
      }
    } else if (is_used(*node, uses)) {
      copy.bind(*node, copy.graph().add(*node->op, copy.inputs_of(*node), node->attributes,
                                        layers_of(*node, sources[node->index])));
    }
  }
  return copy.finish();
}

}  // namespace tercet::passes

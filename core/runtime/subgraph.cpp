#include "core/runtime/subgraph.hpp"

#include <algorithm>
#include <unordered_map>

#include "tercet/plugin/ops.hpp"

namespace tercet {

Subgraph extract_subgraph(std::span<const Node* const> nodes, std::span<const Value> outputs) {
  Subgraph part;
  std::unordered_map<std::size_t, Value> copies;
  const auto record = [&](Value origin, Value copy) {
    part.origins.push_back(origin);
    return copies[origin.id()] = copy;
  };
  const auto copy_of = [&](Value value) {
    if (const auto found = copies.find(value.id()); found != copies.end()) return found->second;
    return record(value, value.known() ? part.graph.add_constant(value.known(), value.node->layers)
                                       : part.graph.add_input({value.node->name()}, value.info()));
  };

  for (const Node* node : nodes) {
    std::vector<Value> inputs(node->inputs.size());
    std::ranges::transform(node->inputs, inputs.begin(), copy_of);
    const Node& copy = part.graph.add_copy(*node, std::move(inputs));
    for (std::size_t port = 0; port < node->outputs.size(); ++port) record(node->output(port), copy.output(port));
  }
  for (const Value output : outputs) part.graph.add_output({output.node->name()}, copy_of(output));
  return part;
}

std::vector<const Node*> working_nodes(const Graph& graph) {
  std::vector<bool> needed(graph.nodes().size());
  const auto need = [&](Value value) {
    if (!value.known() && !value.node->is(ops::Parameter)) needed[value.node->index] = true;
  };
  std::ranges::for_each(graph.outputs(), need, &GraphPort::value);
  std::vector<const Node*> nodes;
  for (std::size_t index = needed.size(); index-- > 0;) {
    if (!needed[index]) continue;
    nodes.push_back(graph.nodes()[index]);
    std::ranges::for_each(nodes.back()->inputs, need);
  }
  std::ranges::reverse(nodes);
  return nodes;
}

std::vector<Value> output_values(const Graph& graph) {
  std::vector<Value> values(graph.outputs().size());
  std::ranges::transform(graph.outputs(), values.begin(), &GraphPort::value);
  return values;
}

}  // namespace tercet

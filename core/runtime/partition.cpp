#include "core/runtime/partition.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "core/runtime/subgraph.hpp"
#include "tercet/plugin/ops.hpp"

namespace tercet {
namespace {

// Each node gets a level, and each level becomes a part. Ops that are sized by their data have the odd levels.
bool is_odd(std::size_t level) { return level % 2 == 1; }
std::size_t even_from(std::size_t level) { return level + level % 2; }

std::vector<std::size_t> assign_levels(const Graph& graph, std::span<const Node* const> nodes) {
  std::vector<std::size_t> levels(graph.nodes().size());
  std::vector<bool> from_shapes(graph.nodes().size());
  const auto follows_from_shapes = [&](Value value) { return value.known() || from_shapes[value.node->index]; };

  for (const Node* node : nodes) {
    from_shapes[node->index] = node->is(ops::ShapeOf) || std::ranges::all_of(node->inputs, follows_from_shapes);
    std::size_t level = 0;
    for (const Value input : node->inputs) level = std::max(level, levels[input.node->index]);
    if (node->op->sized_by_data && !from_shapes[node->index]) {
      levels[node->index] = level | 1U;
      continue;
    }
    for (const std::size_t place : node->op->shape_inputs) {
      if (place >= node->inputs.size()) continue;
      const Value input = node->inputs[place];
      if (!follows_from_shapes(input) && !input.node->is(ops::Parameter)) {
        level = std::max(level, levels[input.node->index] + 1);
      }
    }
    levels[node->index] = even_from(level);
  }
  return levels;
}

struct Level {
  std::vector<const Node*> nodes;
  std::vector<Value> outputs;
  std::vector<std::size_t> output_slots;

  void export_value(Value value, std::size_t slot) {
    outputs.push_back(value);
    output_slots.push_back(slot);
  }
};

}  // namespace

Partition partition_by_sizes(const Graph& graph) {
  const std::vector<const Node*> nodes = working_nodes(graph);
  const std::vector<std::size_t> level_of = assign_levels(graph, nodes);

  Partition partition{.slot_count = graph.inputs().size() + graph.outputs().size()};
  std::map<std::size_t, Level> levels;
  std::unordered_map<std::size_t, std::size_t> slots;
  for (std::size_t input = 0; input < graph.inputs().size(); ++input) slots[graph.inputs()[input].value.id()] = input;
  const auto read_at = [&](Value value, std::size_t level) {
    const std::size_t source = level_of[value.node->index];
    if (value.known() || source == level || slots.contains(value.id())) return;
    slots[value.id()] = partition.slot_count;
    levels[source].export_value(value, partition.slot_count++);
  };

  for (const Node* node : nodes) {
    levels[level_of[node->index]].nodes.push_back(node);
    for (const Value input : node->inputs) read_at(input, level_of[node->index]);
  }
  // Only planned parts write the graph's outputs, since those may be the caller's memory.
  for (std::size_t output = 0; output < graph.outputs().size(); ++output) {
    const Value value = graph.outputs()[output].value;
    const std::size_t level = even_from(level_of[value.node->index]);
    read_at(value, level);
    levels[level].export_value(value, graph.inputs().size() + output);
  }

  for (auto& [number, level] : levels) {
    Subgraph subgraph = extract_subgraph(level.nodes, level.outputs);
    Part part{.sized_by_data = is_odd(number), .output_slots = std::move(level.output_slots)};
    for (const GraphPort& input : subgraph.graph.inputs()) {
      part.input_slots.push_back(slots.at(subgraph.origin(input.value).id()));
    }
    part.graph = std::move(subgraph.graph);
    partition.parts.push_back(std::move(part));
  }
  return partition;
}

}  // namespace tercet

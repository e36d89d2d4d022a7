#include "core/runtime/partition.hpp"

#include <map>
#include <unordered_map>

#include "core/runtime/subgraph.hpp"

namespace tercet {
namespace {

struct PartDraft {
  std::vector<const Node*> nodes;
  std::vector<Value> outputs;
  std::vector<std::size_t> output_slots;
  /// Without any, the part only computes with shapes or hands tensors on, and core runs it.
  bool has_device_work = false;

  void export_value(Value value, std::size_t slot) {
    outputs.push_back(value);
    output_slots.push_back(slot);
  }
};

}  // namespace

Partition cut_into_parts(const Placement& placement) {
  const Graph& graph = *placement.graph;
  const std::vector<Assignment>& assignments = placement.assignments;
  Partition partition{.slot_count = graph.inputs().size() + graph.outputs().size()};
  std::map<PartKey, PartDraft> drafts;
  std::unordered_map<std::size_t, std::size_t> slots;
  for (std::size_t input = 0; input < graph.inputs().size(); ++input) slots[graph.inputs()[input].value.id()] = input;

  for (const Node* node : placement.nodes) {
    const Assignment& assignment = assignments[node->index];
    PartDraft& draft = drafts[assignment.part()];
    draft.nodes.push_back(node);
    draft.has_device_work = draft.has_device_work || !assignment.from_shapes;
    for (const Value input : node->inputs) {
      const PartKey source = assignments[input.node->index].part();
      if (input.known() || source == assignment.part() || slots.contains(input.id())) continue;
      slots[input.id()] = partition.slot_count;
      drafts[source].export_value(input, partition.slot_count++);
    }
  }
  for (std::size_t output = 0; output < graph.outputs().size(); ++output) {
    const Value value = graph.outputs()[output].value;
    const bool computed = !value.known() && !value.node->inputs.empty();
    drafts[computed ? assignments[value.node->index].part() : PartKey(0, Target::host, 0)].export_value(
        value, graph.inputs().size() + output);
  }

  for (auto& [key, draft] : drafts) {
    Subgraph subgraph = extract_subgraph(draft.nodes, draft.outputs);
    Part part{.member = draft.has_device_work ? std::get<1>(key) : Target::host,
              .output_slots = std::move(draft.output_slots)};
    for (const GraphPort& input : subgraph.graph.inputs()) {
      part.input_slots.push_back(slots.at(subgraph.origin(input.value).id()));
    }
    if (std::get<2>(key) != 0) {
      for (const Placement& body : placement.bodies[draft.nodes.front()->index])
        part.bodies.push_back(cut_into_parts(body));
    }
    part.graph = std::move(subgraph.graph);
    partition.parts.push_back(std::move(part));
  }
  return partition;
}

}  // namespace tercet

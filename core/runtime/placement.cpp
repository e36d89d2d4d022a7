#include "core/runtime/placement.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "core/passes/bodies.hpp"
#include "core/passes/constant_folding.hpp"
#include "core/passes/passes.hpp"
#include "core/passes/wide_products.hpp"
#include "core/reference/reference_device.hpp"
#include "core/runtime/quantized_form.hpp"
#include "core/runtime/subgraph.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/importer.hpp"

namespace tercet {
namespace {

void check_affinity(const Graph& graph, const Target& target) {
  if (target.affinity.empty()) return;
  std::set<std::string_view> layers;
  passes::for_all_nodes(graph, [&](const Node& node) { layers.insert(node.layers.begin(), node.layers.end()); });
  for (const auto& [layer, member] : target.affinity) {
    if (!layers.contains(layer)) fail("an affinity names the layer '{}', which the model does not have", layer);
  }
}

}  // namespace

PreparedGraph prepare_graph(const Graph& source, const Target& target) {
  check_affinity(source, target);
  Graph widened = widen_to_f32(source);
  const Target::Member& first = target.members.front();
  Graph graph = passes::within_budget_for(widened, [&] {
    return with_quantization_for(target, first.options.optimize ? optimize(widened) : std::move(widened));
  });
  const bool merges = first.options.optimize && first.device->wants_wide_products() && target.affinity.empty();
  return {merges ? passes::apply_everywhere(graph, merge_sibling_products) : std::move(graph)};
}

Placement::Placement(PreparedGraph prepared, const Target& target) {
  variables = expose_variables(prepared.graph);
  graph = std::make_shared<const Graph>(std::move(prepared.graph));
  assign(target);
}

Placement::Placement(Body body, const Target& target) : graph(std::move(body)) { assign(target); }

void Placement::assign(const Target& target) {
  nodes = working_nodes(*graph);
  assignments = assign_nodes(*graph, nodes, target);
  bodies.resize(assignments.size());
  for (const Node* node : nodes) {
    for (const BodyUse& use : bodies_of(*node)) bodies[node->index].emplace_back(use.body, target);
  }
}

std::vector<LayerPlacement> Placement::describe(const Target& target) const {
  std::vector<LayerPlacement> placements;
  std::size_t part_count = 0;
  describe(target, part_count, placements);
  return placements;
}

void Placement::describe(const Target& target, std::size_t& part_count, std::vector<LayerPlacement>& placements) const {
  std::map<PartKey, std::size_t> parts;
  for (const Node* node : nodes) parts[assignments[node->index].part()];
  for (auto& [key, part] : parts) part = part_count++;

  std::vector<std::optional<std::size_t>> places(graph->nodes().size());
  for (const Node* node : nodes) {
    const Assignment& assignment = assignments[node->index];
    LayerPlacement placement{
        node->layers, std::string(node->op->name), {}, assignment.reason, parts[assignment.part()]};
    if (assignment.from_shapes || assignment.member == Target::host) {
      placement.device = reference_device_name;
      if (assignment.from_shapes) placement.reason = "it follows from shapes alone, and is computed once for each";
    } else if (!assignment.refused) {
      placement.device = target.members[assignment.member].info.name;
    }
    for (const Value input : node->inputs) {
      if (const auto& source = places[input.node->index]) placement.sources.push_back(*source);
    }
    places[node->index] = placements.size();
    placements.push_back(std::move(placement));
    for (const Placement& body : bodies[node->index]) body.describe(target, part_count, placements);
  }
}

void Placement::list_refusals(UnsupportedLayers& unsupported) const {
  for (const Node* node : nodes) {
    const Assignment& assignment = assignments[node->index];
    if (assignment.refused) unsupported.add(node->name(), std::string(node->op->name), assignment.reason);
    for (const Placement& body : bodies[node->index]) body.list_refusals(unsupported);
  }
}

void Placement::require_support(const Target& target) const {
  UnsupportedLayers unsupported;
  list_refusals(unsupported);
  const std::string advice =
      target.members.size() == 1 ? ", and that HETERO:" + target.name + ",CPU would give to the CPU" : "";
  unsupported.check("layers that " + target.name + " cannot run" + advice);
}

}  // namespace tercet

#include "core/runtime/placement.hpp"

#include "core/passes/passes.hpp"
#include "core/reference/reference_device.hpp"
#include "core/runtime/shape_program.hpp"
#include "core/runtime/subgraph.hpp"

namespace tercet {

Partition prepare_graph(const Graph& graph, const CompileOptions& options) {
  const Graph widened = widen_to_f32(graph);
  return options.optimize ? partition_by_sizes(optimize(widened)) : partition_by_sizes(widened);
}

std::vector<LayerPlacement> place_layers(const Partition& partition, const Device& device) {
  const std::string device_name = device.info().name;
  std::vector<LayerPlacement> placements;
  for (const Part& part : partition.parts) {
    const ShapeProgram shapes(part.graph);
    for (const Node* node : working_nodes(part.graph)) {
      LayerPlacement& placement = placements.emplace_back(node->layers, std::string(node->op->name));
      if (part.sized_by_data || shapes.folds(*node)) {
        placement.device = reference_device_name;
      } else if (placement.reason = device.refusal(*node); placement.reason.empty()) {
        placement.device = device_name;
      }
    }
  }
  return placements;
}

}  // namespace tercet

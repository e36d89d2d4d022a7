#include "model_optimizer/onnx/limits.hpp"

#include <algorithm>

#include "model_optimizer/common/network.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet::onnx {
namespace {

constexpr std::int64_t oldest_opset = 7;
constexpr std::int64_t newest_opset = 29;

void check_opset(std::optional<std::int64_t> opset) {
  if (opset && (*opset < oldest_opset || *opset > newest_opset)) {
    fail("opset {} is too {}: export the model with an opset from {} to {}", *opset,
         *opset < oldest_opset ? "old" : "new", oldest_opset, newest_opset);
  }
}

/// Of a graph with everything inlined.
struct Extent {
  std::size_t layers = 0;
  std::size_t nesting = 0;
};

class Measurer {
 public:
  explicit Measurer(const SourceModel& model) : model_(&model) {}

  Extent measure(const SourceGraph& graph, std::size_t depth) {
    if (measured_.contains(&graph)) return measured_.at(&graph);
    Extent extent{.layers = graph.nodes.size()};
    for (const SourceNode& node : graph.nodes) {
      for (const SourceGraph* inner : inner_graphs(node)) {
        const Extent part = depth < max_function_nesting ? measure(*inner, depth + 1) : Extent{};
        extent = {extent.layers + part.layers, std::max(extent.nesting, part.nesting + 1)};
        if (depth + extent.nesting > max_function_nesting) {
          fail("{}: functions call themselves, or nest past the limit of {}", node.op, max_function_nesting);
        }
      }
      if (extent.layers > max_source_layers)
        fail("the model is past the limit of {} layers, functions inlined", max_source_layers);
    }
    return measured_[&graph] = extent;
  }

 private:
  std::vector<const SourceGraph*> inner_graphs(const SourceNode& node) const {
    std::vector<const SourceGraph*> graphs;
    if (model_->functions.contains(node.op)) graphs.push_back(&model_->functions.at(node.op).body);
    for (const SourceAttribute& attribute : node.attributes) {
      const auto* graph = std::get_if<std::shared_ptr<const SourceGraph>>(&attribute.value);
      if (graph != nullptr) graphs.push_back(graph->get());
    }
    return graphs;
  }

  const SourceModel* model_;
  std::map<const SourceGraph*, Extent> measured_;
};

}  // namespace

void check_model_limits(const SourceModel& model) {
  check_opset(model.opset);
  for (const auto& [name, function] : model.functions) check_opset(function.opset);
  Measurer(model).measure(model.graph, 0);
}

}  // namespace tercet::onnx

#include <fmt/format.h>

#include <map>

#include "tercet/error.hpp"
#include "tercet/plugin/graph.hpp"
#include "tercet/plugin/ops.hpp"
#include "tools/commands.hpp"
#include "tools/common/output_files.hpp"
#include "tools/common/progress.hpp"
#include "tools/common/terminal.hpp"
#include "tools/common/text.hpp"
#include "tools/placement_views.hpp"

namespace tercet::apps {
namespace {

struct Cost {
  std::int64_t layers = 0;
  Dim macs = 0;

  void add(const Node& node) {
    ++layers;
    macs = macs + node.macs();
  }
};

std::string describe_macs(Dim macs) { return macs.known() ? format_count(macs.value()) : "?"; }

/// With the nodes of branches and loops, each once.
std::vector<const Node*> all_nodes(const Graph& graph) {
  std::vector<const Node*> nodes = graph.nodes();
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    for (const Attribute& attribute : nodes[index]->attributes) {
      const Body* const body = std::get_if<Body>(&attribute.value);
      if (body != nullptr) nodes.insert(nodes.end(), (*body)->nodes().begin(), (*body)->nodes().end());
    }
  }
  return nodes;
}

std::string describe_cost(const Graph& graph) {
  std::map<std::string_view, Cost> by_op;
  Cost total;
  std::int64_t parameters = 0;
  std::int64_t constant_bytes = 0;
  for (const Node* const node : all_nodes(graph)) {
    if (node->is(ops::Constant)) {
      const Tensor& constant = node->output().known();
      // Integer constants are mostly shapes and axes, but quantised weights are bytes.
      if (is_float(constant.type()) || size_of(constant.type()) == 1) parameters += constant.size();
      constant_bytes += constant.bytes().size();
    } else if (!node->is(ops::Parameter)) {
      by_op[node->op->name].add(*node);
      total.add(*node);
    }
  }
  Table table({"op", ">layers", ">multiply-accumulates"});
  for (const auto& [op, cost] : by_op) {
    table.add({std::string(op), format_count(cost.layers), cost.macs == 0 ? "" : describe_macs(cost.macs)});
  }
  return fmt::format("{}\nLayers: {}\nParameters: {} ({} bytes of constants)\nMultiply-accumulates: {}\n", table.text(),
                     format_count(total.layers), format_count(parameters), format_count(constant_bytes),
                     total.macs.known() ? describe_macs(total.macs) : "unknown until --input gives every size");
}

std::vector<LayerPlacement> place_layers(const Core& core, const Model& model, const InspectOptions& options) {
  const Progress progress("Placing layers");
  const CompileJob job = options.compile.job(options.model, options.device);
  return core.query_model(model, job.device, job.options);
}

}  // namespace

void inspect(const InspectOptions& options) {
  if (options.device.empty() && !options.graph.empty()) throw Error("--graph shows a placement, so it needs -d DEVICE");
  const Core core;
  const Model model = read_model(core, options.model);
  const std::string summary = port_table(model.inputs(), model.outputs()).text() + '\n' + describe_cost(model.graph());
  if (options.device.empty()) return print(summary);

  check_outputs({options.graph}, options.model);
  const std::vector<LayerPlacement> placements = place_layers(core, model, options);
  print(summary + '\n' + placement_table(placements));
  if (options.graph.empty()) return;
  OutputFiles files;
  files.add(options.graph).write(placement_graph(placements));
  files.commit();
}

void list_devices() {
  Table table({"device", "precisions", "description"});
  for (const DeviceInfo& device : Core().devices()) {
    std::vector<std::string> precisions;
    precisions.reserve(device.precisions.size());
    for (const Precision precision : device.precisions) precisions.emplace_back(to_string(precision));
    if (precisions.empty()) precisions.emplace_back("image's");
    table.add(device.fault.empty() ? std::vector{device.name, join(precisions, ","), device.description}
                                   : std::vector<std::string>{device.name, "unusable", device.fault});
  }
  print(table.text());
}

}  // namespace tercet::apps

#include "plugins/cpu/network.hpp"

#include <algorithm>

#include "plugins/cpu/chain.hpp"
#include "plugins/cpu/layers/kernels.hpp"
#include "tercet/plugin/chains.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/forget.hpp"
#include "tercet/plugin/ops.hpp"

namespace tercet::cpu {
namespace {

Kernel select_kernel(const Node& node, const Compilation& compilation) {
  if (as_link(node, 0)) return {.takes_links = true};
  for (const auto select : {select_convolution, select_integer, select_matmul, select_attention, select_recurrent,
                            select_pooling, select_normalization, select_reduction, select_scan, select_resampling,
                            select_detection, select_movement, select_indexing, select_typed_elementwise}) {
    if (std::optional<Kernel> kernel = select(node, compilation)) return std::move(*kernel);
  }
  return {plan_reference};
}

class NetworkBuilder {
 public:
  NetworkBuilder(const Graph& graph, const CompileOptions& options, Store& store)
      : graph_(graph),
        readers_(graph),
        workers_(options.threads),
        request_threads_(options.threads / options.streams),
        precision_(options.precision),
        store_(store),
        by_last_node_(graph.nodes().size()),
        fused_(graph.nodes().size()) {
    network_.constants.resize(graph.value_count());
    network_.concat_uses.resize(graph.value_count());
    network_.output_places.resize(graph.value_count());
  }

  Network build() {
    const Workers::Shift shift(workers_);
    for (const Node* node : graph_.nodes()) {
      if (node->inputs.empty() || fused_[node->index]) continue;
      try {
        add_layer(*node);
      } catch (...) {
        rethrow_with_context(describe_layer(node->name(), node->op->name));
      }
    }
    for (std::optional<Layer>& layer : by_last_node_) {
      if (layer) append(std::move(*layer));
    }
    for (const GraphPort& input : graph_.inputs()) network_.inputs.push_back(input.value.id());
    for (const GraphPort& output : graph_.outputs()) {
      network_.output_places[output.value.id()] = network_.outputs.size();
      network_.outputs.push_back(keep(output.value));
    }
    return std::move(network_);
  }

 private:
  ValueId keep(Value value) {
    if (value.node->is(ops::Constant)) network_.constants[value.id()] = value.known();
    return value.id();
  }

  void add_layer(const Node& node) {
    Kernel kernel = select_kernel(node, {readers_, workers_, request_threads_, Packer(store_, node.index), precision_});
    Layer layer{node.op, node.attributes, {}, {}, node.layers, std::move(kernel.plan), node.output().id(), {}};
    for (std::size_t place = 0; place < node.inputs.size(); ++place) {
      const bool is_packed = place == kernel.packed_input || place == kernel.second_packed_input;
      layer.inputs.push_back(is_packed ? node.inputs[place].id() : keep(node.inputs[place]));
    }
    for (std::size_t port = 0; port < node.outputs.size(); ++port) layer.outputs.push_back(node.output(port).id());
    if (!layer.plan) {
      layer.chain_start = layer.inputs.front();
      layer.chain.push_back(as_link(node, 0).value());
    }

    std::size_t last = node.index;
    const std::size_t room = kernel.takes_links ? max_links - layer.chain.size() : 0;
    const auto fusable = [&](const Node& reader) { return !fused_[reader.index] && as_link(reader, 0); };
    for (const auto& [reader, place] : follow_chain(readers_, node.output(), room, fusable)) {
      layer.chain.push_back(as_link(*reader, place).value());
      for (const Value input : reader->inputs) keep(input);
      for (const std::string& name : reader->layers) {
        if (std::ranges::count(layer.names, name) == 0) layer.names.push_back(name);
      }
      fused_[last = reader->index] = true;
    }
    by_last_node_[last] = std::move(layer);
    for (const std::optional<std::size_t> place : {kernel.packed_input, kernel.second_packed_input}) {
      if (place && readers_.only(node.inputs[*place]) == &node) forget_constant(node.inputs[*place]);
    }
  }

  void append(Layer layer) {
    for (std::size_t place = 0; layer.op == &ops::Concat && place < layer.inputs.size(); ++place) {
      std::optional<Network::ConcatUse>& use = network_.concat_uses[layer.inputs[place]];
      if (!use) use = {network_.layers.size(), place};
    }
    network_.layers.push_back(std::move(layer));
  }

  const Graph& graph_;
  Readers readers_;
  Workers workers_;
  int request_threads_;
  Precision precision_;
  Store& store_;
  /// A layer runs in the place of its last link, by when the operands of all its links are ready.
  std::vector<std::optional<Layer>> by_last_node_;
  std::vector<bool> fused_;
  Network network_;
};

}  // namespace

Network compile_network(const Graph& graph, const CompileOptions& options, Store& store) {
  return NetworkBuilder(graph, options, store).build();
}

}  // namespace tercet::cpu

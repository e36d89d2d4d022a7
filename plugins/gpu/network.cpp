#include "plugins/gpu/network.hpp"

#include <algorithm>
#include <ranges>

#include "plugins/gpu/layers/families.hpp"
#include "tercet/plugin/chains.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet::gpu {
namespace {

const Family* family_of(const Node& node) {
  static const std::vector<Family> families = [] {
    std::vector<Family> all;
    for (const auto list : {product_families, window_families, row_families, movement_families, sampling_families}) {
      std::ranges::copy(list(), std::back_inserter(all));
    }
    return all;
  }();
  const auto found = std::ranges::find_if(
      families, [&](const Family& family) { return std::ranges::count(family.ops, node.op) != 0; });
  return found != families.end() ? &*found : nullptr;
}

/// Whether a product is to read the input as halves: this node, or one that the node only passes it on to.
bool reads_as_halves(const Node& reader, std::size_t place, const Network& network) {
  const Family* const family = family_of(reader);
  if (family == nullptr) return false;
  const bool passes_on = family->passes_data_on && (place == 0 || reader.is(ops::Concat));
  return place < family->stored_inputs || (passes_on && network.values[reader.output().id()].in_halves);
}

/// Only what products read is stored as halves. Masks, sums before a norm, and outputs keep the range of f32.
void mark_halves(const Graph& graph, const Readers& readers, Network& network) {
  for (const Node* node : std::views::reverse(graph.nodes())) {
    for (std::size_t place = 0; place < node->inputs.size(); ++place) {
      const Value input = node->inputs[place];
      if (input.type() == f32 && !readers.is_output(input) && reads_as_halves(*node, place, network)) {
        network.values[input.id()].in_halves = true;
      }
    }
  }
}

/// Whether it is certain that the operand does not make the shape larger.
bool fits_within(const PartialShape& operand, const PartialShape& shape) {
  return operand.size() <= shape.size() &&
         std::equal(operand.rbegin(), operand.rend(), shape.rbegin(),
                    [](Dim a, Dim b) { return a == 1 || b.value_or(1) != 1 || a == b; });
}

class NetworkBuilder {
 public:
  NetworkBuilder(const Graph& graph, const Compilation& compilation)
      : graph_(graph), compilation_(compilation), readers_(graph), fused_(graph.nodes().size()) {}

  Network build() {
    network_.values.resize(graph_.value_count());
    if (compilation_.stored == f16) mark_halves(graph_, readers_, network_);
    network_.copy = &compilation_.card.program({{"copy.cl"}, sizeof(CountSizes)});
    network_.programs.insert(network_.copy);
    for (const Node* node : graph_.nodes()) {
      try {
        if (!node->inputs.empty() && !fused_[node->index]) add_layer(*node);
      } catch (...) {
        rethrow_with_context(describe_layer(node->name(), node->op->name));
      }
    }
    for (auto& [last_node, layer] : layers_) {
      for (std::size_t place = 0; layer.op == &ops::Concat && place < layer.inputs.size(); ++place) {
        auto& use = network_.values[layer.inputs[place]].concat_use;
        if (!use) use = {network_.layers.size(), place};
      }
      network_.layers.push_back(std::move(layer));
    }
    for (const GraphPort& port : graph_.inputs()) network_.inputs.push_back(port.value.id());
    for (const GraphPort& port : graph_.outputs()) {
      upload_if_constant(port.value);
      network_.values[port.value.id()].output_place = network_.outputs.size();
      network_.outputs.push_back(port.value.id());
    }
    return std::move(network_);
  }

 private:
  void upload_if_constant(Value value) {
    if (value.node->is(ops::Constant)) network_.values[value.id()].constant = compilation_.constants.plain(value);
  }

  /// A kernel takes only links on f32, so that each can be switched off. Gives the last node.
  const Node& fuse_links(const Node& node, Layer& layer, bool has_kernel, bool& may_broadcast) {
    const Node* last = &node;
    const auto fusable = [&](const Node& reader) {
      return !fused_[reader.index] && as_link(reader, 0) && (!has_kernel || reader.output().type() == f32);
    };
    for (const auto& [link, place] :
         follow_chain(readers_, node.output(), max_links - layer.chain.links.size(), fusable)) {
      layer.chain.links.push_back(*as_link(*link, place));
      for (const Value input : link->inputs) {
        upload_if_constant(input);
        may_broadcast |= input != link->inputs[place] && !fits_within(input.shape(), node.output().shape());
      }
      std::ranges::copy_if(link->layers, std::back_inserter(layer.names),
                           [&](const std::string& name) { return std::ranges::count(layer.names, name) == 0; });
      fused_[link->index] = true;
      last = link;
    }
    return *last;
  }

  void add_layer(const Node& node) {
    if (const std::string reason = refusal_of(node, readers_); !reason.empty()) fail("{}", reason);
    Layer layer{node.op, node.layers, node.attributes};
    for (const Value input : node.inputs) layer.inputs.push_back(input.id());
    for (std::size_t port = 0; port < node.outputs.size(); ++port) layer.outputs.push_back(node.output(port).id());

    const Family* const family = family_of(node);
    layer.chain.type = (family != nullptr ? node.output() : node.inputs[0]).type();
    if (family == nullptr) layer.chain.links.push_back(*as_link(node, 0));
    const bool takes_links = family == nullptr || (family->takes_links && layer.chain.type == f32);
    bool may_broadcast = false;
    const Node& last = takes_links ? fuse_links(node, layer, family != nullptr, may_broadcast) : node;
    layer.result = last.output().id();
    if (takes_links) layer.chain.standardise();

    Draft draft{node, compilation_, layer, network_.programs};
    if (family != nullptr) layer.plan = family->compile(draft);
    if (family == nullptr || may_broadcast) layer.chain_program = draft.chained(elementwise_source());
    for (std::size_t place = 0; place < node.inputs.size(); ++place) {
      const bool gives_sizes = std::ranges::count(node.op->shape_inputs, place) != 0;
      if (place != draft.packed_input && !gives_sizes) upload_if_constant(node.inputs[place]);
    }
    layers_.emplace(last.index, std::move(layer));
  }

  const Graph& graph_;
  const Compilation& compilation_;
  Readers readers_;
  std::vector<bool> fused_;
  /// By their last nodes: only by then are the operands of all their links ready.
  std::map<std::size_t, Layer> layers_;
  Network network_;
};

}  // namespace

std::string reals_only(const Node& node, const Readers& /*readers*/) {
  const ElementType type = node.inputs[0].type();
  return type == f32 ? "" : "it has no kernel for " + std::string(to_string(type));
}

std::string refusal_of(const Node& node, const Readers& readers) {
  if (const Family* const family = family_of(node)) return family->refusal(node, readers);
  if (as_link(node, 0)) return {};
  return "it has no kernel for this op" +
         (node.inputs.empty() ? "" : " on " + std::string(to_string(node.inputs[0].type())));
}

Network compile_network(const Graph& graph, const Compilation& compilation) {
  return NetworkBuilder(graph, compilation).build();
}

}  // namespace tercet::gpu

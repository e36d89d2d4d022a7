#include <algorithm>

#include "model_optimizer/common/byte_reader.hpp"
#include "model_optimizer/common/name_tables.hpp"
#include "model_optimizer/common/network.hpp"
#include "model_optimizer/mxnet/layer.hpp"
#include "model_optimizer/mxnet/params.hpp"
#include "model_optimizer/mxnet/symbol.hpp"

namespace tercet::mxnet {
namespace {

const Operator* find_operator(const std::string& op) {
  static const NameIndex<Operator> operators{network_operators(), tensor_operators(), detection_operators()};
  return operators.find(op);
}

/// Before MXNet 0.9, a batch norm did not list its statistics.
Symbol with_statistics(Symbol symbol) {
  for (std::size_t index = 0, count = symbol.nodes.size(); index < count; ++index) {
    if (symbol.nodes[index].op.find("BatchNorm") == std::string::npos || symbol.nodes[index].inputs.size() != 3)
      continue;
    for (const char* suffix : {"_moving_mean", "_moving_var"}) {
      symbol.nodes[index].inputs.push_back({symbol.nodes.size(), 0});
      symbol.nodes.push_back({symbol.nodes[index].name + suffix, symbol.nodes[index].stored_name + suffix, "null"});
    }
  }
  return symbol;
}

/// Describes a symbol's nodes as layers.
class Describer {
 public:
  /// Without `params`, weights are made up.
  Describer(const Symbol& symbol, const Params* params, const ReadOptions& options)
      : nodes_(symbol.nodes),
        params_(params),
        options_(options),
        ports_(nodes_.size(), 1),
        first_reader_(nodes_.size()) {
    for (const SymbolNode& node : nodes_) {
      for (const Link& link : node.inputs) {
        ports_[link.node] = std::max(ports_[link.node], link.port + 1);
        if (first_reader_[link.node] == nullptr) first_reader_[link.node] = &node;
      }
    }
    for (const Link& head : symbol.heads) ports_[head.node] = std::max(ports_[head.node], head.port + 1);
  }

  /// A node's first output has its name. Others go on as MXNet's do: "split_output1".
  std::string tensor_name(const Link& link) const {
    spend_on_layer(nodes_[link.node].name, 8);
    return nodes_[link.node].name + (link.port == 0 ? "" : "_output" + std::to_string(link.port));
  }

  void add(std::size_t index, Network& network) {
    const SymbolNode& node = nodes_[index];
    if (!node.is_variable()) {
      network.layers.push_back(operation(index));
      // MXNet's own name for the tensor.
      const std::string alias = node.name + "_output";
      if (std::ranges::find(options_.outputs, alias) == options_.outputs.end()) return;
      network.layers.push_back(
          {node.name, node.op, {node.name}, {alias}, [](const LayerBuilder&, const Values& inputs) { return inputs; }});
    } else if (is_stored(node) || is_marked_as_weights(node)) {
      network.layers.push_back(
          {node.name, "weights", {}, {node.name}, [this, &node](const LayerBuilder& build, const Values&) {
             return Values{build.constant(weights_of(node))};
           }});
    } else {
      network.inputs.push_back(
          {node.name, element_type(node.attributes.text("__dtype__", "0")), input_shape_of(index)});
    }
  }

 private:
  bool is_stored(const SymbolNode& node) const { return params_ != nullptr && params_->contains(node.stored_name); }

  /// Gluon says how each of its parameters is trained.
  bool is_marked_as_weights(const SymbolNode& node) const {
    return node.attributes.has("__lr_mult__") && !options_.inputs.contains(node.name);
  }

  Tensor weights_of(const SymbolNode& node) {
    if (is_stored(node)) return params_->at(node.stored_name);
    if (params_ != nullptr) fail("the weights file has no '{}'", node.stored_name);
    const Shape shape = node.attributes.integers("__shape__", {0});
    if (element_count(shape) == 0) fail("the definition does not give its shape, so it cannot be made up");
    return random_.offsets(shape);
  }

  /// A symbol seldom has its inputs' shapes. A first convolution tells the rank and the channels.
  std::optional<PartialShape> input_shape_of(std::size_t index) const {
    PartialShape shape = open_shape(nodes_[index].attributes.integers("__shape__"), 1);
    if (!shape.empty()) return shape;
    if (options_.inputs.contains(nodes_[index].name)) return {};
    const SymbolNode* reader = first_reader_[index];
    for (int steps = 0; reader != nullptr && reader->op != "Convolution"; ++steps) {
      const bool keeps_shape =
          reader->op.ends_with("calar") || reader->op == "BatchNorm" || reader->op == "_copy" || reader->op == "Cast";
      reader = keeps_shape && steps < 16 ? first_reader_[reader - nodes_.data()] : nullptr;
    }
    if (reader == nullptr || reader->inputs.size() < 2 || !is_stored(nodes_[reader->inputs[1].node])) return {};
    const Shape& kernel = params_->at(nodes_[reader->inputs[1].node].stored_name).shape();
    shape.resize(std::max<std::size_t>(kernel.size(), 2));
    if (kernel.size() > 1) shape[1] = Dim(kernel[1]) * reader->attributes.count("num_group", 1);
    return shape;
  }

  NetworkLayer operation(std::size_t index) {
    const SymbolNode& node = nodes_[index];
    NetworkLayer layer{node.name, node.op};
    for (std::size_t port = 0; port < ports_[index]; ++port) layer.writes.push_back(tensor_name({index, port}));
    const Operator* const known = find_operator(node.op);
    std::vector<std::string> names;
    for (const Link& link : node.inputs) {
      if (known != nullptr && names.size() == known->input_limit) break;
      const SymbolNode& source = nodes_[link.node];
      const bool is_missing = known != nullptr && names.size() >= known->first_weights && source.is_variable() &&
                              !is_stored(source) && !options_.inputs.contains(source.name);
      names.push_back(tensor_name(link));
      layer.reads.push_back(is_missing ? "" : names.back());
    }
    const auto elementwise = find_elementwise(node.op);
    if (node.op == "Custom") {
      layer.refusal =
          "a Custom operator is Python code, which is never run; cut the model there with --output or --input";
    } else if (known != nullptr || elementwise) {
      layer.translate = [this, &node, known, elementwise, names](const LayerBuilder& build, const Values& inputs) {
        const Layer view{build, node.attributes, inputs, names, params_ == nullptr ? &random_ : nullptr};
        return known != nullptr ? known->translate(view) : Values{elementwise(view)};
      };
    }
    return layer;
  }

  const std::vector<SymbolNode>& nodes_;
  const Params* params_;
  const ReadOptions& options_;
  /// How many outputs of each node are in use.
  std::vector<std::size_t> ports_;
  std::vector<const SymbolNode*> first_reader_;
  RandomWeights random_;
};

Graph read_model(const ModelSource& source, const ReadOptions& options) {
  const Symbol symbol = with_statistics(parse_symbol(text_of(source.model)));
  Params params;
  try {
    if (source.weights) params = parse_params(source.weights);
  } catch (...) {
    rethrow_with_context(source.weights_name);
  }
  Describer describer(symbol, source.weights ? &params : nullptr, options);
  Network network;
  for (std::size_t index = 0; index < symbol.nodes.size(); ++index) {
    try {
      describer.add(index, network);
    } catch (...) {
      rethrow_with_context(describe_layer(symbol.nodes[index].name, symbol.nodes[index].op));
    }
  }
  for (const Link& head : symbol.heads) network.outputs.push_back(describer.tensor_name(head));
  return translate_network(network, options);
}

}  // namespace
}  // namespace tercet::mxnet

TERCET_MODULE_EXPORT const tercet::ImporterModule tercet_importer{.read = tercet::mxnet::read_model};

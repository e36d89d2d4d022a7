#include "model_optimizer/common/network.hpp"

#include <unordered_set>

#include "model_optimizer/common/layer_order.hpp"
#include "tercet/plugin/budget.hpp"
#include "tercet/plugin/text.hpp"

namespace tercet {
namespace {

using Names = std::unordered_set<std::string_view>;

/// The layers that `outputs` need, in running order, where the tensors in `given` are there already.
std::vector<std::size_t> needed_layers(const std::vector<NetworkLayer>& layers, const std::vector<std::string>& outputs,
                                       const Names& given) {
  std::vector<LayerLinks> links;
  links.reserve(layers.size());
  for (const NetworkLayer& layer : layers) {
    links.push_back(
        {layer.name, layer.op, {layer.reads.begin(), layer.reads.end()}, {layer.writes.begin(), layer.writes.end()}});
  }
  return order_layers(links, {outputs.begin(), outputs.end()}, {given.begin(), given.end()});
}

/// The network's inputs, then the inner tensors at which the user cuts it.
std::vector<NetworkInput> all_inputs(const Network& network, const ReadOptions& options) {
  std::vector<std::string> cuts;
  for (const NetworkLayer& layer : network.layers) {
    for (const std::string& tensor : layer.writes) {
      if (!tensor.empty() && options.inputs.contains(tensor)) cuts.push_back(tensor);
    }
  }
  std::vector<NetworkInput> inputs =
      inputs_at_cuts(cuts, options, [&](const ReadOptions& other) { return translate_network(network, other); });
  inputs.insert(inputs.begin(), network.inputs.begin(), network.inputs.end());
  return inputs;
}

void check_outputs(const Network& network, const std::vector<std::string>& outputs) {
  if (outputs.empty()) fail("the model has no outputs");
  Names unseen(outputs.begin(), outputs.end());
  for (const NetworkInput& input : network.inputs) unseen.erase(input.name);
  for (const NetworkLayer& layer : network.layers) {
    for (const std::string& tensor : layer.writes) unseen.erase(tensor);
  }
  for (const std::string& output : outputs) {
    if (output.empty() || unseen.contains(output)) fail_as_no_output(output, network.outputs);
  }
}

std::vector<std::string> port_names(const Network& network, const std::string& name) {
  const auto second = network.second_names.find(name);
  return second == network.second_names.end() ? std::vector{name} : std::vector{name, second->second};
}

}  // namespace

void spend_on_layer(std::string_view name, std::size_t tensors) {
  spend(Resource::bytes, name.size() + tensors * sizeof(std::string));
}

Graph translate_network(const Network& network, const ReadOptions& options) {
  const std::vector<std::string>& outputs = options.outputs.empty() ? network.outputs : options.outputs;
  check_outputs(network, outputs);
  const std::vector<NetworkInput> inputs = all_inputs(network, options);
  Names given;
  for (const NetworkInput& input : inputs) {
    if (!given.insert(input.name).second) fail("tensor '{}' is defined twice", input.name);
  }
  Names read(outputs.begin(), outputs.end());
  for (const std::size_t index : needed_layers(network.layers, outputs, given)) {
    read.insert(network.layers[index].reads.begin(), network.layers[index].reads.end());
  }

  Graph graph;
  UnsupportedLayers refusals;
  NamedTensors tensors(graph, refusals);
  for (const auto& [name, type, shape] : inputs) {
    if (!read.contains(name) && !options.inputs.contains(name)) continue;
    try {
      tensors.define(name,
                     graph.add_input(port_names(network, name), {type, input_shape(name, shape, options.inputs)}));
    } catch (const Error& error) {
      refusals.add(name, "input", error.what());
      tensors.define(name, {});
    }
  }
  const std::vector<Value> results = tensors.translate(network.layers, outputs);
  refusals.check(model_is_refused);

  Names added;
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    if (added.insert(outputs[index]).second) graph.add_output(port_names(network, outputs[index]), results[index]);
  }
  return graph;
}

std::vector<NetworkInput> inputs_at_cuts(const std::vector<std::string>& cuts, ReadOptions options,
                                         const std::function<Graph(const ReadOptions&)>& translate) {
  for (const std::string& cut : cuts) options.inputs.erase(cut);
  std::vector<NetworkInput> inputs;
  for (const std::string& cut : cuts) {
    options.outputs = {cut};
    try {
      inputs.push_back({cut, translate(options).outputs().front().value.type()});
    } catch (const Error&) {
      inputs.push_back({cut, f32});
    }
  }
  return inputs;
}

std::vector<std::string> unread_tensors(const std::vector<NetworkLayer>& layers) {
  Names read{""};
  for (const NetworkLayer& layer : layers) read.insert(layer.reads.begin(), layer.reads.end());
  std::vector<std::string> unread;
  for (const NetworkLayer& layer : layers) {
    for (const std::string& tensor : layer.writes) {
      if (!read.contains(tensor)) unread.push_back(tensor);
    }
  }
  return unread;
}

std::vector<Value> NamedTensors::translate(const std::vector<NetworkLayer>& layers,
                                           const std::vector<std::string>& outputs) {
  Names given;
  for (const auto& [name, value] : tensors_) given.insert(name);
  const std::vector<std::size_t> order = needed_layers(layers, outputs, given);
  Names wanted(outputs.begin(), outputs.end());
  for (const std::size_t index : order) wanted.insert(layers[index].reads.begin(), layers[index].reads.end());

  for (const std::size_t index : order) {
    const NetworkLayer& layer = layers[index];
    std::vector<Value> results = results_of(layer);
    const bool is_refused = results.empty();
    results.resize(layer.writes.size());
    for (std::size_t port = 0; port < results.size(); ++port) {
      const std::string& name = layer.writes[port];
      if (name.empty() || given.contains(name)) continue;
      define(name, results[port]);
      if (results[port] && prefix_.empty()) graph_->add_name(results[port], name);
      if (!results[port] && !is_refused && wanted.contains(name)) {
        refusals_->add(prefix_ + layer.name, layer.op, "its output '" + name + "' is not supported");
      }
    }
  }
  std::vector<Value> results;
  results.reserve(outputs.size());
  for (const std::string& output : outputs) results.push_back(read(output));
  return results;
}

std::vector<Value> NamedTensors::results_of(const NetworkLayer& layer) {
  const std::string name = prefix_ + layer.name;
  spend_on_layer(name, layer.reads.size() + layer.writes.size());
  if (!layer.translate) {
    refusals_->add(name, layer.op, layer.refusal);
    return {};
  }
  try {
    std::vector<Value> inputs;
    for (const std::string& tensor : layer.reads) {
      inputs.push_back(tensor.empty() ? Value{} : read(tensor));
      if (!tensor.empty() && !inputs.back()) return {};
    }
    std::vector<Value> results = layer.translate(LayerSite(*graph_, name), inputs);
    if (results.empty()) fail("it has no results");
    return results;
  } catch (const Error& error) {
    refusals_->add(name, layer.op, cause_of(error, name));
    return {};
  }
}

Value NamedTensors::read(const std::string& name) const {
  const auto found = tensors_.find(name);
  if (found == tensors_.end()) fail("it reads tensor '{}', which the model does not have", name);
  return found->second;
}

std::string cause_of(const Error& error, const std::string& layer) {
  const std::string_view message = error.what();
  const std::string start = "layer '" + layer + "' (";
  return std::string(message.starts_with(start) ? message.substr(message.find("): ", start.size()) + 3) : message);
}

PartialShape open_shape(const Ints& sizes, std::int64_t least) {
  PartialShape shape;
  for (const std::int64_t size : sizes) shape.push_back(size < least ? Dim() : Dim(size));
  return shape;
}

PartialShape input_shape(const std::string& name, const std::optional<PartialShape>& declared,
                         const InputShapes& given) {
  const auto found = given.find(name);
  if (found != given.end() && (!declared || compatible(*declared, found->second))) return found->second;
  if (!declared) fail("the file leaves its rank open; give its shape, as in --input '{}[1,3,?,?]'", name);
  return *declared;
}

void fail_as_no_output(const std::string& name, const std::vector<std::string>& declared_outputs) {
  fail("there is no tensor '{}' to be an output; the model's outputs are {}", name, quoted_list(declared_outputs));
}

}  // namespace tercet

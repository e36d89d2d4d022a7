#include <algorithm>
#include <unordered_set>

#include "model_optimizer/tflite/operators.hpp"
#include "tercet/plugin/control_flow.hpp"
#include "tercet/plugin/quantization.hpp"

namespace tercet::tflite {
namespace {

Quantization quantization_of(const Builder& build, const SourceTensor& tensor, ElementType codes) {
  return Quantization::of(build, codes, tensor.scales, tensor.zero_points, tensor.quantized_axis);
}

Value real_numbers(const LayerBuilder& build, Value stored, const SourceTensor& tensor) {
  if (!stored || tensor.scales.empty() || !is_integer(stored.type())) return stored;
  if (stored.type() != i64) return dequantize(build, stored, quantization_of(build, tensor, stored.type()));
  // The bias beside 16-bit activations.
  return build.multiply(build.convert(stored, f32), quantization_of(build, tensor, i32).scale);
}

Value as_stored(const LayerBuilder& build, Value result, const SourceTensor& tensor) {
  if (!tensor.type) fail("the type of its output '{}' is not supported", tensor.name);
  if (tensor.scales.empty() || !is_float(result.type())) return build.convert(result, *tensor.type);
  return quantize(build, result, quantization_of(build, tensor, *tensor.type));
}

/// These take a quantised tensor's codes as they are.
bool moves_codes(std::string_view name) {
  return is_among(name, "CAST DENSIFY EXPAND_DIMS RESHAPE SHAPE SQUEEZE TILE TRANSPOSE");
}

std::vector<std::string> names_of(const SourceGraph& graph, const Ints& indices) {
  std::vector<std::string> names;
  for (const std::int64_t index : indices) {
    const bool is_left_out = index == no_tensor || graph.tensors[index].is_state;
    spend_on_layer(names.emplace_back(is_left_out ? "" : graph.tensors[index].name), 4);
  }
  return names;
}

Values translate_plain(const LayerSite& build, const SourceGraph& graph, const SourceOperator& source,
                       const OperatorEntry& entry, const Values& inputs) {
  Operation op{build, inputs, source.options(entry.fields)};
  for (std::size_t index = 0; index < inputs.size() && !moves_codes(entry.name); ++index) {
    if (inputs[index]) op.inputs[index] = real_numbers(build, inputs[index], graph.tensors[source.inputs[index]]);
  }
  Values results = entry.translate != nullptr ? entry.translate(build, op) : tensorflow::find_translation(entry.op)(op);
  results.resize(std::min(results.size(), source.outputs.size()));
  for (std::size_t port = 0; port < results.size(); ++port) {
    const Value result = fused_activation(build, results[port], op.integer("activation", 0));
    results[port] = as_stored(build, result, graph.tensors[source.outputs[port]]);
  }
  return results;
}

class Translator {
 public:
  explicit Translator(const Tensor& file) : graphs_(parse_model(file)) {}

  Network network() {
    const SourceGraph& graph = graphs_[0];
    Network network{.layers = layers_of(graph), .outputs = names_of(graph, graph.outputs)};
    for (const std::int64_t index : graph.inputs) {
      const SourceTensor& input = graph.tensors[index];
      if (!input.type) fail("the type of input '{}' is not supported", input.name);
      network.inputs.push_back({input.name, *input.type, input.shape});
    }
    std::unordered_set<std::string_view> taken{""};
    for (const SourceTensor& tensor : graph.tensors) taken.insert(tensor.name);
    for (const SourceTensor& tensor : graph.tensors) {
      if (taken.insert(tensor.signature_name).second) network.second_names[tensor.name] = tensor.signature_name;
    }
    return network;
  }

 private:
  std::vector<NetworkLayer> layers_of(const SourceGraph& graph) {
    std::vector<bool> is_given(graph.tensors.size());
    for (const std::int64_t index : graph.inputs) is_given[index] = true;
    std::vector<NetworkLayer> operators;
    for (const SourceOperator& source : graph.operators) {
      if (source.outputs.empty()) continue;
      operators.push_back(layer_of(graph, source));
      for (const std::int64_t index : source.outputs) is_given[index] = true;
    }
    std::vector<NetworkLayer> layers;
    for (std::size_t index = 0; index < graph.tensors.size(); ++index) {
      const SourceTensor& tensor = graph.tensors[index];
      if (!tensor.load || is_given[index]) continue;
      const auto load = [&tensor](const LayerBuilder& build, const Values&) {
        return Values{build.constant(tensor.load())};
      };
      layers.push_back({tensor.name, "constant", {}, {tensor.name}, load});
    }
    std::ranges::move(operators, std::back_inserter(layers));
    return layers;
  }

  NetworkLayer layer_of(const SourceGraph& graph, const SourceOperator& source) {
    const OperatorEntry* const entry = find_operator(source);
    NetworkLayer layer{graph.tensors[source.outputs[0]].name, source.custom_name, names_of(graph, source.inputs),
                       names_of(graph, source.outputs)};
    if (layer.op.empty())
      layer.op = entry != nullptr ? entry->name : "built-in operator " + std::to_string(source.code);
    if (layer.op.starts_with("Flex")) layer.refusal = "this op is TensorFlow's; convert the SavedModel instead";
    if (layer.op == "edgetpu-custom-op")
      layer.refusal = "it is compiled for an Edge TPU; use the model it was made from";
    if (entry == nullptr) return layer;
    if (entry->name == "IF" || entry->name == "WHILE") {
      layer.translate = [this, &source, entry](const LayerSite& site, const Values& inputs) {
        const Operation op{site, inputs, source.options(entry->fields)};
        for (std::size_t index = 0; index < inputs.size(); ++index) op.input(index);
        return entry->name == "IF" ? branch(site, op) : loop(site, op);
      };
    } else if (entry->translate != nullptr || !entry->op.empty()) {
      layer.translate = [&graph, &source, entry](const LayerSite& site, const Values& inputs) {
        return translate_plain(site, graph, source, *entry, inputs);
      };
    }
    return layer;
  }

  const SourceGraph& subgraph(const Operation& op, std::string_view role, std::size_t input_count) const {
    const std::int64_t index = op.integer(role);
    if (index < 1 || index >= std::ssize(graphs_)) fail("there is no subgraph number {}", index);
    const SourceGraph& graph = graphs_[index];
    if (graph.inputs.size() != input_count || graph.outputs.empty()) fail("subgraph {} does not fit its inputs", index);
    return graph;
  }

  Values call(const SourceGraph& source, Graph& graph, const std::string& caller, const Values& inputs) {
    // Subgraphs that call each other could otherwise stand for any number of layers.
    called_layers_ += source.tensors.size();
    if (called_layers_ > max_source_layers) fail("its subgraphs are past the limit of {} layers", max_source_layers);
    if (std::ranges::count(open_graphs_, &source) > 0) fail("a subgraph calls itself");
    if (open_graphs_.size() > max_nesting) fail("its subgraphs are nested past the limit of {} levels", max_nesting);
    open_graphs_.push_back(&source);
    UnsupportedLayers refusals;
    NamedTensors tensors(graph, refusals, caller + "/");
    for (std::size_t index = 0; index < inputs.size(); ++index) {
      tensors.define(source.tensors[source.inputs[index]].name, inputs[index]);
    }
    Values results;
    try {
      results = tensors.translate(layers_of(source), names_of(source, source.outputs));
    } catch (const Error& error) {
      refusals.add(caller, "subgraph", error.what());
    }
    open_graphs_.pop_back();
    refusals.check(body_is_refused);
    return results;
  }

  Values branch(const LayerSite& site, const Operation& op) {
    const Value condition = op.input(0);
    const auto side = [&](std::string_view role) {
      return [&, role](BodyDraft& body) {
        Values inputs(op.inputs.begin() + 1, op.inputs.end());
        for (Value& input : inputs) input = body.capture(input);
        return call(subgraph(op, role, inputs.size()), body.graph(), site.name, inputs);
      };
    };
    return add_if(*site.graph, {site.name}, condition, side("then"), side("else"));
  }

  Values loop(const LayerSite& site, const Operation& op) {
    const SourceGraph& condition = subgraph(op, "condition", op.inputs.size());
    const SourceGraph& source = subgraph(op, "body", op.inputs.size());
    if (source.outputs.size() != source.inputs.size()) fail("its body gives another number of values than it takes");
    Ints changing = axis_range(0, std::ssize(op.inputs));
    std::erase_if(changing, [&](std::int64_t index) { return source.outputs[index] == source.inputs[index]; });
    const auto with_changes = [&](Values all, const Values& changed) {
      for (std::size_t index = 0; index < changing.size(); ++index) all[changing[index]] = changed[index];
      return all;
    };
    const auto step = [&](BodyDraft& body, Value, const Values& carried) {
      Values inputs = with_changes(op.inputs, Values(changing.size()));
      for (Value& input : inputs) input = input ? body.capture(input) : input;
      const Values next = call(source, body.graph(), site.name, with_changes(inputs, carried));
      return LoopStep{call(condition, body.graph(), site.name, next)[0], permuted(next, changing)};
    };
    const Value starts = call(condition, *site.graph, site.name, op.inputs)[0];
    return with_changes(op.inputs, add_loop(*site.graph, {site.name}, {}, starts, permuted(op.inputs, changing), step));
  }

  std::vector<SourceGraph> graphs_;
  std::vector<const SourceGraph*> open_graphs_;
  std::size_t called_layers_ = 0;
};

Graph read_model(const ModelSource& source, const ReadOptions& options) {
  Translator translator(source.model);
  const Network network = translator.network();
  // Inputs and outputs may be named as the signature has them.
  ReadOptions by_tensor = options;
  for (const auto& [name, second] : network.second_names) {
    std::ranges::replace(by_tensor.outputs, second, name);
    if (options.inputs.contains(second)) by_tensor.inputs.emplace(name, options.inputs.at(second));
  }
  return translate_network(network, by_tensor);
}

}  // namespace
}  // namespace tercet::tflite

TERCET_MODULE_EXPORT const tercet::ImporterModule tercet_importer{.read = tercet::tflite::read_model};

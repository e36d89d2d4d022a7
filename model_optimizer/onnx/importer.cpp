#include <unordered_set>

#include "model_optimizer/common/network.hpp"
#include "model_optimizer/onnx/element_types.hpp"
#include "model_optimizer/onnx/limits.hpp"
#include "model_optimizer/onnx/translator.hpp"

namespace tercet::onnx {
namespace {

using Names = std::unordered_set<std::string_view>;

void check_outputs(const SourceGraph& source, const std::vector<std::string>& outputs) {
  if (outputs.empty()) fail("the model has no outputs");
  Names unseen(outputs.begin(), outputs.end());
  for (const SourceInput& input : source.inputs) unseen.erase(input.name);
  for (const StoredTensor& initializer : source.initializers) unseen.erase(initializer.name);
  for (const SourceNode& node : source.nodes) {
    for (const std::string& name : node.outputs) unseen.erase(name);
  }
  for (const std::string& output : outputs) {
    if (output.empty() || unseen.contains(output)) fail_as_no_output(output, source.outputs);
  }
}

/// The inner tensors and initializers that the user makes inputs.
std::vector<std::string> find_cuts(const SourceGraph& source, const InputShapes& shapes) {
  std::vector<std::string> cuts;
  for (const StoredTensor& initializer : source.initializers) {
    if (shapes.contains(initializer.name)) cuts.push_back(initializer.name);
  }
  for (const SourceNode& node : source.nodes) {
    for (const std::string& name : node.outputs) {
      if (!name.empty() && shapes.contains(name)) cuts.push_back(name);
    }
  }
  return cuts;
}

/// The inputs that a request sets: no initializer and, where the user cuts the model, none that it leaves unread.
std::vector<const SourceInput*> real_inputs(const SourceGraph& source, const ReadOptions& options,
                                            const std::vector<std::string>& outputs,
                                            const std::vector<std::string>& cuts) {
  const bool is_whole = options.outputs.empty() && cuts.empty();
  Names read(outputs.begin(), outputs.end());
  if (!is_whole) {
    for (const std::size_t index : needed_nodes(source, outputs, cuts)) {
      read.insert(source.nodes[index].inputs.begin(), source.nodes[index].inputs.end());
      read.insert(source.nodes[index].captures.begin(), source.nodes[index].captures.end());
    }
  }
  Names taken;
  for (const StoredTensor& initializer : source.initializers) taken.insert(initializer.name);
  std::vector<const SourceInput*> inputs;
  for (const SourceInput& input : source.inputs) {
    const bool is_wanted = is_whole || read.contains(input.name) || options.inputs.contains(input.name);
    if (is_wanted && taken.insert(input.name).second) inputs.push_back(&input);
  }
  return inputs;
}

Graph translate_model(const SourceModel& model, const ModelSource& source, const ReadOptions& options);

void add_cut_inputs(const SourceModel& model, const ModelSource& source, const ReadOptions& options,
                    const std::vector<std::string>& cuts, Scope& scope) {
  const std::vector<NetworkInput> inputs =
      inputs_at_cuts(cuts, options, [&](const ReadOptions& other) { return translate_model(model, source, other); });
  for (std::size_t index = 0; index < cuts.size(); ++index) {
    const std::string& name = cuts[index];
    ElementType type = inputs[index].type;
    for (const auto& [tensor, declared] : model.inner_types) {
      if (tensor == name) type = find_element_type(declared).value_or(type);
    }
    scope.tensors[name] = {scope.destination.graph.add_input({name}, {type, options.inputs.at(name)})};
  }
}

Graph translate_model(const SourceModel& model, const ModelSource& source, const ReadOptions& options) {
  const std::vector<std::string>& outputs = options.outputs.empty() ? model.graph.outputs : options.outputs;
  check_outputs(model.graph, outputs);
  const std::vector<std::string> cuts = find_cuts(model.graph, options.inputs);

  Graph graph;
  Destination destination(graph);
  Scope scope{destination, model.opset};
  for (const SourceInput* input : real_inputs(model.graph, options, outputs, cuts)) {
    try {
      if (!input->is_tensor) fail("an input that is not a tensor is not supported");
      const TensorInfo info{element_type(input->type), input_shape(input->name, input->shape, options.inputs)};
      scope.tensors[input->name] = {graph.add_input({input->name}, info)};
    } catch (const Error& error) {
      destination.refusals.push_back({input->name, "input", error.what()});
      scope.tensors[input->name] = {.refused = true};
    }
  }
  add_cut_inputs(model, source, options, cuts, scope);
  Weights weights(source);
  const Bindings results = Translator(model, weights).translate(model.graph, outputs, scope, cuts);
  UnsupportedLayers refusals;
  for (const auto& [layer, op, reason] : destination.refusals) refusals.add(layer, op, reason);
  refusals.check(model_is_refused);

  Names added;
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    if (results[index].sequence) fail("output '{}' is a sequence, and only tensors are supported", outputs[index]);
    if (!results[index].value) fail("output '{}' is an input that a function's call leaves out", outputs[index]);
    if (added.insert(outputs[index]).second) graph.add_output({outputs[index]}, results[index].value);
  }
  return graph;
}

Graph read_model(const ModelSource& source, const ReadOptions& options) {
  const SourceModel model = parse_model(source.model);
  check_model_limits(model);
  try {
    return translate_model(model, source, options);
  } catch (const DamagedModel& damage) {
    fail("{}", damage.message);
  }
}

}  // namespace
}  // namespace tercet::onnx

TERCET_MODULE_EXPORT const tercet::ImporterModule tercet_importer{.read = tercet::onnx::read_model};

#include <unordered_set>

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
    if (!output.empty() && !unseen.contains(output)) continue;
    std::string declared;
    for (const std::string& name : source.outputs) declared += (declared.empty() ? "'" : ", '") + name + "'";
    fail("there is no tensor '{}' to be an output; the model's outputs are {}", output, declared);
  }
}

/// The inputs that a request sets: no initializer and, where the user picks the outputs, none that they leave unread.
std::vector<const SourceInput*> real_inputs(const SourceGraph& source, const ReadOptions& options) {
  Names read(options.outputs.begin(), options.outputs.end());
  if (!options.outputs.empty()) {
    for (const std::size_t index : needed_nodes(source, options.outputs)) {
      read.insert(source.nodes[index].inputs.begin(), source.nodes[index].inputs.end());
      read.insert(source.nodes[index].captures.begin(), source.nodes[index].captures.end());
    }
  }
  Names taken;
  for (const StoredTensor& initializer : source.initializers) taken.insert(initializer.name);
  std::vector<const SourceInput*> inputs;
  for (const SourceInput& input : source.inputs) {
    const bool is_wanted = options.outputs.empty() || read.contains(input.name) || options.inputs.contains(input.name);
    if (is_wanted && taken.insert(input.name).second) inputs.push_back(&input);
  }
  return inputs;
}

/// The user's sizes fill in what the file leaves open, since they can decide a rank, as in a Squeeze with no axes.
TensorInfo describe_input(const SourceInput& input, const InputShapes& shapes) {
  if (!input.is_tensor) fail("an input that is not a tensor is not supported");
  const ElementType type = element_type(input.type);
  const auto given = shapes.find(input.name);
  if (given != shapes.end() && (!input.shape || compatible(*input.shape, given->second))) return {type, given->second};
  if (!input.shape) fail("the file leaves its rank open; give its shape, as in --input '{}[1,3,?,?]'", input.name);
  return {type, *input.shape};
}

Graph translate_model(const SourceModel& model, const ModelSource& source, const ReadOptions& options) {
  const std::vector<std::string>& outputs = options.outputs.empty() ? model.graph.outputs : options.outputs;
  check_outputs(model.graph, outputs);

  Graph graph;
  UnsupportedLayers refusals;
  Scope scope{model.opset};
  for (const SourceInput* input : real_inputs(model.graph, options)) {
    try {
      scope.tensors[input->name] = {graph.add_input({input->name}, describe_input(*input, options.inputs))};
    } catch (const Error& error) {
      refusals.add(input->name, "input", error.what());
      scope.tensors[input->name] = {.refused = true};
    }
  }
  Weights weights(source);
  const std::vector<Binding> results =
      Translator(model, weights, graph, refusals).translate(model.graph, outputs, scope);
  refusals.check("unsupported or invalid layers");

  Names added;
  for (std::size_t index = 0; index < outputs.size(); ++index) {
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

#include <algorithm>

#include "model_optimizer/tensorflow/ports.hpp"
#include "model_optimizer/tensorflow/scope.hpp"

namespace tercet::tensorflow {
namespace {

Graph translate(const SourceModel& model, const ModelSource& source, const ReadOptions& options);

/// A shape that the user gives holds, whatever the file says: that may be a guess, or an old way to say "unknown".
TensorInfo describe_input(const LayerSite& site, const SourceModel& model, const ModelSource& source,
                          const NamedPort& input, const ReadOptions& options) {
  const SourceNode& node = model.graph[input.port];
  const auto given =
      std::ranges::find_if(input.names, [&](const std::string& name) { return options.inputs.contains(name); });
  std::optional<PartialShape> shape = declared_shape(model, input.port);
  const bool is_named = given != input.names.end();
  if (is_named && (!node.settings.contains("shape") || !shape || shape->size() != options.inputs.at(*given).size()))
    shape.reset();
  TensorInfo info{f32, input_shape(is_named ? *given : input.names[0], shape, options.inputs)};
  if (node.op.starts_with("Placeholder")) {
    info.type = Operation{site, {}, node.settings}.type("dtype");
  } else if (is_named) {
    const auto uncut = [&](const ReadOptions& other) { return translate(model, source, other); };
    info.type = inputs_at_cuts({*given}, options, uncut).front().type;
  }
  return info;
}

Graph translate(const SourceModel& model, const ModelSource& source, const ReadOptions& options) {
  const std::vector<NamedPort> outputs = choose_outputs(model, options.outputs);
  Graph graph;
  UnsupportedLayers refusals;
  Translation translation{model, Variables(model, source.path)};
  Scope scope(translation, model.graph, graph, refusals);
  for (const NamedPort& input : choose_inputs(model, outputs, options.inputs)) {
    try {
      const TensorInfo info = describe_input({graph, input.names[0]}, model, source, input, options);
      scope.bind(input.port, graph.add_input(input.names, info));
    } catch (const Error& error) {
      refusals.add(input.names[0], "input", error.what());
      scope.bind(input.port, {});
    }
  }
  Items results;
  for (const NamedPort& output : outputs) results.push_back(scope.evaluate({output.port}).front());
  refusals.check(model_is_refused);
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    graph.add_output(outputs[index].names, as_tensor(LayerBuilder(graph, {outputs[index].names[0]}), results[index]));
  }
  return graph;
}

Graph read_model(const ModelSource& source, const ReadOptions& options) {
  if (source.weights) fail("a TensorFlow model takes no weights file: freeze the graph, or export a SavedModel");
  return translate(parse_model(source), source, options);
}

}  // namespace
}  // namespace tercet::tensorflow

TERCET_MODULE_EXPORT const tercet::ImporterModule tercet_importer{.read = tercet::tensorflow::read_model};

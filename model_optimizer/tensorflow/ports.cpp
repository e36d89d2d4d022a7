#include "model_optimizer/tensorflow/ports.hpp"

#include <algorithm>
#include <set>

#include "model_optimizer/common/network.hpp"
#include "tercet/plugin/text.hpp"

namespace tercet::tensorflow {
namespace {

constexpr int first_version_with_scalar_placeholders = 22;
constexpr int max_search_depth = 8;

std::string name_of(const SourceGraph& graph, Port port) {
  return port.index == 0 ? graph[port].name : graph[port].name + ":" + std::to_string(port.index);
}

NamedPort named(const SourceGraph& graph, Port port, const std::string& first) {
  NamedPort result{port, {first}};
  for (const std::string& name : {name_of(graph, port), graph[port].name + ":" + std::to_string(port.index)}) {
    if (std::ranges::count(result.names, name) == 0) result.names.push_back(name);
  }
  return result;
}

/// The tensors that nothing reads, but for those that only serve to train, check or save a model.
std::vector<std::string> last_tensors(const SourceGraph& graph) {
  std::vector<bool> is_read(graph.nodes.size());
  std::vector<bool> is_chore(graph.nodes.size());
  for (std::size_t index = 0; index < graph.nodes.size(); ++index) {
    const SourceNode& node = graph.nodes[index];
    for (const Port input : node.inputs) is_read[input.node] = true;
    for (const std::size_t control : node.controls) is_read[control] = true;
    const bool is_pivot = node.op == "Identity" && !node.inputs.empty() && graph[node.inputs[0]].op == "Switch";
    is_chore[index] = is_pivot || node.inputs.empty() || node.op.starts_with("Assign") ||
                      node.name.starts_with("save/") || node.op.ends_with("Summary") ||
                      is_among(node.op, "Assert Exit Switch SaveV2 PlaceholderWithDefault") ||
                      (node.op == "Identity" && node.name.ends_with("/read"));
  }
  std::vector<std::string> names;
  for (std::size_t index = 0; index < graph.nodes.size(); ++index) {
    if (!is_read[index] && !is_chore[index]) names.push_back(graph.nodes[index].name);
  }
  return names;
}

/// An output of the first signature goes by its key, and any by "signature/key".
std::vector<std::pair<std::string, std::string>> signature_outputs(const SourceModel& model) {
  std::vector<std::pair<std::string, std::string>> outputs;
  if (!model.signatures.empty()) outputs = model.signatures[0].outputs;
  for (const Signature& signature : model.signatures) {
    for (const auto& [key, tensor] : signature.outputs) outputs.emplace_back(signature.key + "/" + key, tensor);
  }
  return outputs;
}

std::vector<std::string> default_outputs(const SourceModel& model, bool must_choose) {
  if (model.signatures.empty()) {
    if (model.is_saved_model && must_choose)
      fail("this SavedModel has no signature; save it with `signatures=`, or name tensors with --output");
    return last_tensors(model.graph);
  }
  const bool has_default = model.signatures.size() == 1 || model.signatures[0].key == "serving_default";
  std::vector<std::string> names;
  for (const auto& [name, tensor] : signature_outputs(model)) names.push_back(name);
  const auto first_end = names.begin() + std::ssize(model.signatures[0].outputs);
  if (has_default) return {names.begin(), first_end};
  names.erase(names.begin(), first_end);
  if (must_choose) fail("none of its signatures is the default; choose with --output among {}", quoted_list(names));
  return names;
}

/// The elements of a constant list, or its shape if `wants_shape`.
std::optional<Ints> constant_at(const SourceGraph& graph, const SourceNode& reader, std::size_t input,
                                bool wants_shape) {
  const SourceNode& node = graph[graph.origin(reader.input(input))];
  Graph scratch;
  if (node.op == "Const" && node.load) {
    const Value value = node.load(LayerBuilder(scratch, {node.name}));
    return wants_shape ? to_shape(value.shape()) : value.info().integers();
  }
  return std::nullopt;
}

/// The shape that a layer needs of its first input. One that reshapes it to [-1, ...] is taken to get flat samples.
std::optional<PartialShape> shape_needed_by(const SourceGraph& graph, const SourceNode& reader) {
  if (is_among(reader.op,
               "Conv2D DepthwiseConv2dNative MaxPool AvgPool FusedBatchNorm FusedBatchNormV3 ResizeBilinear "
               "ResizeNearestNeighbor ResizeBicubic SpaceToDepth DepthToSpace CropAndResize LRN")) {
    PartialShape shape(4);
    const auto format = reader.settings.find("data_format");
    const bool has_kernel = reader.op.find("Conv2") != std::string::npos;
    if (const std::optional<Ints> kernel = has_kernel ? constant_at(graph, reader, 1, true) : std::nullopt;
        kernel && kernel->size() == 4) {
      shape[format != reader.settings.end() && to_string(format->second) == "NCHW" ? 1 : 3] = (*kernel)[2];
    }
    return shape;
  }
  if (reader.op == "Conv3D") return PartialShape(5);
  if (reader.op == "MatMul") return PartialShape(2);
  const std::optional<Ints> list =
      is_among(reader.op, "Reshape Transpose") ? constant_at(graph, reader, 1, false) : std::nullopt;
  if (list && reader.op == "Transpose") return PartialShape(list->size());
  if (!list || list->size() < 2 || *std::min_element(list->begin() + 1, list->end()) < 1) return std::nullopt;
  return PartialShape{Dim(), element_count(std::span(*list).subspan(1))};
}

/// Looks at the readers of the input, and at theirs behind layers that keep its rank.
std::optional<PartialShape> needed_shape(const SourceGraph& graph, Port input) {
  std::set<Port> level{input};
  bool keeps_sizes = true;
  for (int depth = 0; depth < max_search_depth && !level.empty(); ++depth) {
    std::set<Port> next;
    bool pads = false;
    for (std::size_t index = 0; index < graph.nodes.size(); ++index) {
      const SourceNode& node = graph.nodes[index];
      if (node.inputs.empty() || !level.contains(node.inputs[0])) continue;
      if (const std::optional<PartialShape> shape = shape_needed_by(graph, node))
        return keeps_sizes ? *shape : PartialShape(shape->size());
      pads = pads || is_among(node.op, "Pad MirrorPad");
      if (is_among(node.op, "Identity Cast Add AddV2 Sub Mul RealDiv BiasAdd Pad MirrorPad")) next.insert({index, 0});
    }
    keeps_sizes = keeps_sizes && !pads;
    level = std::move(next);
  }
  return std::nullopt;
}

}  // namespace

std::vector<NamedPort> choose_outputs(const SourceModel& model, const std::vector<std::string>& wanted) {
  const auto by_signature = signature_outputs(model);
  std::vector<NamedPort> outputs;
  std::set<std::string> taken;
  for (const std::string& name : wanted.empty() ? default_outputs(model, true) : wanted) {
    const auto key = std::ranges::find(by_signature, name, &std::pair<std::string, std::string>::first);
    const std::optional<Port> port = model.graph.find(key != by_signature.end() ? key->second : name);
    if (!port) fail_as_no_output(name, default_outputs(model, false));
    if (taken.insert(name).second) outputs.push_back(named(model.graph, *port, name));
  }
  if (outputs.empty()) fail("the model has no outputs");
  for (NamedPort& output : outputs) {
    const auto is_taken = [&](const std::string& name) { return !taken.insert(name).second; };
    output.names.erase(std::remove_if(output.names.begin() + 1, output.names.end(), is_taken), output.names.end());
  }
  return outputs;
}

std::vector<NamedPort> choose_inputs(const SourceModel& model, const std::vector<NamedPort>& outputs,
                                     const InputShapes& shapes) {
  const SourceGraph& graph = model.graph;
  std::map<Port, std::string> keys;
  std::set<std::string> all_keys;
  for (const Signature& signature : model.signatures) {
    for (const auto& [key, tensor] : signature.inputs) {
      if (const std::optional<Port> port = graph.find(tensor)) keys.emplace(*port, key);
      all_keys.insert(key);
    }
  }
  std::set<Port> inputs;
  for (const auto& [name, shape] : shapes) {
    if (const std::optional<Port> port = graph.find(name); port && !all_keys.contains(name)) inputs.insert(*port);
  }
  std::vector<bool> is_seen(graph.nodes.size());
  std::vector<Port> open;
  open.reserve(outputs.size());
  for (const NamedPort& output : outputs) open.push_back(output.port);
  while (!open.empty()) {
    const Port port = open.back();
    open.pop_back();
    if (graph[port].op == "Placeholder" || keys.contains(port)) inputs.insert(port);
    if (inputs.contains(port) || is_seen[port.node]) continue;
    is_seen[port.node] = true;
    open.insert(open.end(), graph[port].inputs.begin(), graph[port].inputs.end());
  }
  std::vector<NamedPort> ports;
  ports.reserve(inputs.size());
  for (const Port port : inputs)
    ports.push_back(named(graph, port, keys.contains(port) ? keys[port] : name_of(graph, port)));
  return ports;
}

std::optional<PartialShape> declared_shape(const SourceModel& model, Port input) {
  const SourceNode& node = model.graph[input];
  const auto setting = node.settings.find("shape");
  const bool is_declared = node.op.starts_with("Placeholder") && setting != node.settings.end();
  const Ints* const sizes = is_declared ? std::get_if<Ints>(&setting->second) : nullptr;
  if (sizes == nullptr || (sizes->empty() && model.version < first_version_with_scalar_placeholders)) {
    std::optional<PartialShape> needed = needed_shape(model.graph, input);
    if (needed || sizes == nullptr) return needed;
  }
  return open_shape(*sizes, 0);
}

}  // namespace tercet::tensorflow

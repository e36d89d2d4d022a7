#include "model_optimizer/tensorflow/source_model.hpp"

#include <algorithm>
#include <charconv>

#include "model_optimizer/common/byte_reader.hpp"
#include "model_optimizer/common/protobuf_files.hpp"
#include "tensorflow.pb.h"

namespace tercet::tensorflow {
namespace {

using Owner = std::shared_ptr<const void>;
template <class Message>
using Repeated = google::protobuf::RepeatedPtrField<Message>;

/// Inside a function an output is named, where a graph numbers it. These are the ops that have several names.
constexpr std::pair<std::string_view, std::string_view> output_names[] = {
    {"CombinedNonMaxSuppression", "nmsed_boxes nmsed_scores nmsed_classes valid_detections"},
    {"FusedBatchNorm", "y batch_mean batch_variance reserve_space_1 reserve_space_2 reserve_space_3"},
    {"ListDiff", "out idx"},
    {"Merge", "output value_index"},
    {"NonMaxSuppressionV4", "selected_indices valid_outputs"},
    {"NonMaxSuppressionV5", "selected_indices selected_scores valid_outputs"},
    {"Switch", "output_false output_true"},
    {"TensorArrayConcat", "value lengths"},
    {"TensorArrayV3", "handle flow"},
    {"TensorListConcat", "tensor lengths"},
    {"TensorListPopBack", "output_handle tensor"},
    {"TopK", "values indices"}};

std::optional<ElementType> element_type(file::Type type) {
  constexpr std::optional<ElementType> none;
  constexpr std::optional<ElementType> types[] = {none, f32, f64,  i32, u8,  i16, i8,   none, none, i64,  boolean, i8,
                                                  u8,   i32, bf16, i16, u16, u16, none, f16,  none, none, u32,     u64};
  // A reference to a variable has its type's number plus 100.
  const int code = type % 100;
  return code >= 0 && code < std::ssize(types) ? types[code] : none;
}

std::string type_name(file::Type type) {
  return file::Type_IsValid(type) ? file::Type_Name(type) : "type number " + std::to_string(type);
}

ElementType required_type(file::Type type) {
  if (!element_type(type)) fail("tensors of {} are not supported", type_name(type));
  return *element_type(type);
}

Ints sizes_of(const file::Sizes& shape) {
  Ints sizes;
  for (const auto& dim : shape.dim()) sizes.push_back(dim.size());
  return sizes;
}

Tensor listed_elements(const file::Array& array, ElementType type) {
  const auto as_list = [](ElementType stored, const auto& values) {
    return values.empty() ? Tensor::zeros(stored, {1}) : Tensor::copy_of(stored, {values.size()}, values.data());
  };
  switch (type) {
    case f32: return as_list(f32, array.float_val());
    case f64: return as_list(f64, array.double_val());
    case i64: return as_list(i64, array.int64_val());
    case u64: return as_list(u64, array.uint64_val());
    case u32: return as_list(u32, array.uint32_val());
    case boolean: return as_list(boolean, array.bool_val());
    case f16:
    case bf16: {
      const Tensor bits = as_list(i32, array.half_val()).converted(u16);
      return bits.region(0, type, bits.shape());
    }
    default: return as_list(i32, array.int_val()).converted(type);
  }
}

Value load_array(const LayerBuilder& build, const file::Array& array, const Owner& owner) {
  const ElementType type = required_type(array.dtype());
  const Shape shape = sizes_of(array.tensor_shape());
  const std::int64_t count = element_count(shape);
  const std::string& content = array.tensor_content();
  if (count == 0) return build.constant(Tensor(type, shape));
  if (!content.empty()) {
    if (content.size() != count * size_of(type)) {
      fail("{} bytes do not fit {} {}", content.size(), to_string(type), to_string(shape));
    }
    const Tensor bytes(u8, {std::ssize(content)}, content.data(), owner);
    return build.constant(type == boolean ? bytes.reshaped(shape).converted(boolean) : bytes.region(0, type, shape));
  }
  const Tensor list = listed_elements(array, type);
  const std::int64_t missing = count - list.shape()[0];
  if (missing < 0) fail("{} elements do not fit the shape {}", list.size(), to_string(shape));
  if (missing == 0) return build.constant(list.reshaped(shape));
  const Value all =
      build(ops::Pad, {build.constant(list), build.integers({0}), build.integers({missing})}, {{"pad_mode", "edge"}});
  const Value result = build.reshape(all, shape);
  return result.known() ? build.constant(result.known()) : result;
}

void read_settings(const Repeated<file::Setting>& attributes, SourceNode& node, const Owner& owner) {
  using Content = file::Setting::Content;
  for (const file::Setting& attribute : attributes) {
    const Content& value = attribute.value();
    const auto set = [&](AttributeValue setting) { node.settings[attribute.key()] = std::move(setting); };
    switch (value.kind_case()) {
      case Content::kS: set(value.s()); break;
      case Content::kI: set(value.i()); break;
      case Content::kF: set(double{value.f()}); break;
      case Content::kB: set(value.b()); break;
      case Content::kFunc: set(value.func().name()); break;
      case Content::kType:
        set(element_type(value.type()) ? AttributeValue(*element_type(value.type())) : type_name(value.type()));
        break;
      case Content::kShape:
        if (!value.shape().unknown_rank()) set(sizes_of(value.shape()));
        break;
      case Content::kList:
        set(Ints(value.list().i().begin(), value.list().i().end()));
        for (const file::Named& function : value.list().func()) node.texts.push_back(function.name());
        break;
      case Content::kTensor:
        node.texts.assign(value.tensor().string_val().begin(), value.tensor().string_val().end());
        node.load = [&value, owner](const LayerBuilder& build) { return load_array(build, value.tensor(), owner); };
        break;
      default: break;
    }
  }
}

/// Also takes a function's "node:output:index".
Port resolve(const SourceGraph& graph, std::string_view tensor, std::string_view reader) {
  const std::size_t first = tensor.find(':');
  const std::size_t last = tensor.rfind(':');
  const bool is_named = first != last;
  std::optional<Port> port =
      graph.find(is_named ? std::string(tensor.substr(0, first)).append(tensor.substr(last)) : tensor);
  if (!port) fail("layer '{}' reads tensor '{}', which the model does not have", reader, tensor);
  for (const auto& [op, names] : output_names) {
    if (!is_named || !graph[*port].op.starts_with(op)) continue;
    const std::vector<std::string_view> outputs = words_of(names);
    port->index += std::ranges::find(outputs, tensor.substr(first + 1, last - first - 1)) - outputs.begin();
  }
  return *port;
}

void add_node(SourceGraph& graph, const std::string& name, const std::string& op) {
  if (!graph.by_name.emplace(name, graph.nodes.size()).second) fail("two layers are named '{}'", name);
  graph.nodes.push_back({name, op});
}

void add_steps(SourceGraph& graph, const Repeated<file::Step>& steps, const Owner& owner) {
  std::size_t index = graph.nodes.size();
  for (const file::Step& step : steps) add_node(graph, step.name(), step.op());
  for (const file::Step& step : steps) {
    SourceNode& node = graph.nodes[index++];
    read_settings(step.attr(), node, owner);
    for (const std::string_view input : step.input()) {
      if (!input.starts_with('^')) {
        node.inputs.push_back(resolve(graph, input, node.name));
      } else if (const std::optional<Port> control = graph.find(input.substr(1))) {
        node.controls.push_back(control->node);
      }
    }
  }
}

SourceGraph read_function(const file::Function& function, const Owner& owner) {
  SourceGraph graph;
  for (const file::Named& argument : function.signature().input_arg()) add_node(graph, argument.name(), "argument");
  graph.argument_count = graph.nodes.size();
  add_steps(graph, function.node_def(), owner);
  std::unordered_map<std::string_view, std::string_view> results;
  for (const auto& result : function.ret()) results[result.key()] = result.value();
  for (const file::Named& result : function.signature().output_arg()) {
    graph.results.push_back(resolve(graph, results[result.name()], function.signature().name()));
  }
  SourceNode header;
  read_settings(function.attr(), header, owner);
  graph.settings = std::move(header.settings);
  return graph;
}

/// Functions are read when they are first called: most of a SavedModel's are for training.
SourceModel read_steps(const file::Steps& steps, const Owner& owner) {
  if (steps.node().empty()) fail("this is not a TensorFlow graph: it has no nodes");
  SourceModel model{.version = steps.versions().producer()};
  add_steps(model.graph, steps.node(), owner);
  std::unordered_map<std::string, std::pair<const file::Function*, std::optional<SourceGraph>>> library;
  for (const file::Function& function : steps.library().function())
    library[function.signature().name()].first = &function;
  model.function = [library = std::move(library), owner](const std::string& name) mutable -> const SourceGraph& {
    const auto found = library.find(name);
    if (found == library.end()) fail("the model has no function '{}'", name);
    auto& [stored, graph] = found->second;
    if (!graph) graph = read_function(*stored, owner);
    return *graph;
  };
  return model;
}

Signature::Ports ports_of(const Repeated<file::Signature::Port>& stored) {
  Signature::Ports ports;
  for (const auto& port : stored) ports.emplace_back(port.key(), port.value().name());
  std::ranges::sort(ports);
  return ports;
}

SourceModel read_saved_model(const file::Saved& saved, const Owner& owner) {
  if (saved.meta_graphs().empty()) fail("this SavedModel has no graph");
  const auto serving = std::ranges::find_if(saved.meta_graphs(), [](const file::TaggedGraph& graph) {
    return std::ranges::count(graph.meta_info_def().tags(), "serve") > 0;
  });
  const file::TaggedGraph& chosen = serving != saved.meta_graphs().end() ? *serving : saved.meta_graphs(0);
  SourceModel model = read_steps(chosen.graph_def(), owner);
  model.is_saved_model = true;
  model.restore_node = chosen.saver_def().restore_op_name();
  for (const file::Signature& signature : chosen.signature_def()) {
    if (signature.key().starts_with("__saved_model_")) continue;
    model.signatures.push_back(
        {signature.key(), ports_of(signature.value().inputs()), ports_of(signature.value().outputs())});
  }
  std::ranges::sort(model.signatures, {}, [](const Signature& signature) {
    return std::pair(signature.key != "serving_default", signature.key);
  });
  return model;
}

}  // namespace

Port SourceNode::input(std::size_t index) const {
  if (index >= inputs.size()) fail("layer '{}' lacks input {}", name, index);
  return inputs[index];
}

std::optional<Port> SourceGraph::find(std::string_view tensor) const {
  const std::size_t colon = std::min(tensor.find(':'), tensor.size());
  std::uint16_t index = 0;
  if (colon < tensor.size()) {
    const auto [end, error] = std::from_chars(&tensor[colon] + 1, tensor.data() + tensor.size(), index);
    if (error != std::errc() || end != tensor.data() + tensor.size()) return std::nullopt;
  }
  const auto found = by_name.find(std::string(tensor.substr(0, colon)));
  return found == by_name.end() ? std::nullopt : std::optional(Port{found->second, index});
}

Port SourceGraph::origin(Port port) const {
  constexpr int max_chain = 64;
  for (int step = 0; step < max_chain && (*this)[port].op == "Identity"; ++step) port = (*this)[port].input(0);
  return port;
}

SourceModel parse_model(const ModelSource& source) {
  // Every binary graph and SavedModel has control characters among its first tags and lengths.
  const std::string_view start = text_of(source.model).substr(0, 512);
  const bool is_text =
      std::ranges::none_of(start, [](char byte) { return byte >= 0 && byte < ' ' && (byte < '\t' || byte > '\r'); });
  if (is_text) check_layer_count(source.model, " op:");
  const auto parse = is_text ? parse_protobuf_text : parse_protobuf;
  if (is_text ? text_of(source.model).find("meta_graphs") != std::string_view::npos
              : start.starts_with("\x08\x01\x12")) {
    if (!is_text) {
      check_layer_count(source.model, {file::Saved::kMetaGraphsFieldNumber, file::TaggedGraph::kGraphDefFieldNumber,
                                       file::Steps::kNodeFieldNumber});
    }
    const auto saved = std::make_shared<file::Saved>();
    parse(source.model, *saved);
    return read_saved_model(*saved, saved);
  }
  if (!is_text) check_layer_count(source.model, {file::Steps::kNodeFieldNumber});
  const auto steps = std::make_shared<file::Steps>();
  parse(source.model, *steps);
  return read_steps(*steps, steps);
}

std::int64_t parse_shard_count(std::string_view header) {
  file::CheckpointHeader stored;
  if (!stored.ParseFromString(header)) fail("its header is damaged");
  if (stored.is_big_endian()) fail("big-endian checkpoints are not supported");
  return stored.num_shards();
}

CheckpointEntry parse_checkpoint_entry(std::string_view entry) {
  file::CheckpointEntry stored;
  if (!stored.ParseFromString(entry)) fail("its entry is damaged");
  if (!stored.slices().empty()) fail("partitioned variables are not supported");
  return {required_type(stored.dtype()), sizes_of(stored.shape()), stored.shard_id(), stored.offset(), stored.crc32c()};
}

}  // namespace tercet::tensorflow

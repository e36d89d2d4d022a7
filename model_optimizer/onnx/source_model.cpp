#include "model_optimizer/onnx/source_model.hpp"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>
#include <onnx/onnx_pb.h>

#include <climits>
#include <set>

#include "model_optimizer/common/protobuf_files.hpp"
#include "model_optimizer/onnx/element_types.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet::onnx {
namespace {

namespace proto = ::onnx;
namespace protobuf = google::protobuf;

/// Parses a message but for one field, whose occurrences become regions of `bytes`. Weights are thus never copied
/// into protobuf's strings. False if the bytes are no such message.
bool parse_except(const Tensor& bytes, int field, protobuf::MessageLite& message, std::vector<Tensor>& occurrences) {
  using Wire = protobuf::internal::WireFormatLite;
  const std::uint8_t* const data = bytes.data<std::uint8_t>().data();
  const int size = static_cast<int>(bytes.size());
  int merged = 0;
  const auto merge_up_to = [&](int end) {
    return message.MergeFromString({reinterpret_cast<const char*>(data + merged), static_cast<size_t>(end - merged)});
  };
  protobuf::io::CodedInputStream stream(data, size);
  for (int start = 0; start < size; start = stream.CurrentPosition()) {
    const std::uint32_t tag = stream.ReadTag();
    if (tag != Wire::MakeTag(field, Wire::WIRETYPE_LENGTH_DELIMITED)) {
      if (!Wire::SkipField(&stream, tag)) return false;
      continue;
    }
    int length = 0;
    if (!stream.ReadVarintSizeAsInt(&length) || !stream.Skip(length) || !merge_up_to(start)) return false;
    merged = stream.CurrentPosition();
    occurrences.push_back(bytes.region(merged - length, u8, {length}));
  }
  return merge_up_to(size);
}

Tensor view_bytes(const Tensor& tensor) { return tensor.region(0, u8, {std::ssize(tensor.bytes())}); }

template <class T>
Tensor copy_list(const protobuf::RepeatedField<T>& list) {
  return Tensor::copy_of(element_type_of<T>(), {list.size()}, list.data());
}

/// The elements of a tensor that keeps them in the list for their type.
Tensor listed_elements(const proto::TensorProto& tensor) {
  const ElementType type = find_element_type(tensor.data_type()).value_or(u8);
  switch (type) {
    case f32: return copy_list(tensor.float_data());
    case f64: return copy_list(tensor.double_data());
    case i64: return copy_list(tensor.int64_data());
    case u32:
    case u64: return copy_list(tensor.uint64_data()).converted(type);
    case f16:
    case bf16: return copy_list(tensor.int32_data()).converted(u16);
    default: return copy_list(tensor.int32_data()).converted(type);
  }
}

Tensor take_bytes(std::string& text) {
  const auto owner = std::make_shared<const std::string>(std::move(text));
  return {u8, {std::ssize(*owner)}, owner->data(), owner};
}

/// Takes the raw data out of the message, which is why it and those around it are not const.
StoredTensor read_tensor(proto::TensorProto& tensor) {
  StoredTensor result{.name = tensor.name(),
                      .type = tensor.data_type(),
                      .shape = {tensor.dims().begin(), tensor.dims().end()},
                      .external = tensor.data_location() == proto::TensorProto::EXTERNAL};
  std::string& raw = *tensor.mutable_raw_data();
  result.bytes = raw.empty() ? view_bytes(listed_elements(tensor)) : take_bytes(raw);
  for (const proto::StringStringEntryProto& entry : tensor.external_data()) {
    if (entry.key() == "location") result.location = entry.value();
    if (entry.key() == "offset") result.offset = entry.value();
    if (entry.key() == "length") result.length = entry.value();
  }
  return result;
}

bool is_default_domain(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

std::string full_name(const std::string& domain, const std::string& name, const std::string& overload) {
  return (is_default_domain(domain) ? name : domain + "." + name) + (overload.empty() ? "" : ":" + overload);
}

std::optional<std::int64_t> default_opset(const protobuf::RepeatedPtrField<proto::OperatorSetIdProto>& imports) {
  std::optional<std::int64_t> opset;
  for (const proto::OperatorSetIdProto& entry : imports) {
    if (is_default_domain(entry.domain())) opset = std::max(entry.version(), opset.value_or(0));
  }
  return opset;
}

SourceGraph read_graph(proto::GraphProto& graph);

SourceAttribute read_attribute(proto::AttributeProto& attribute) {
  SourceAttribute result{.name = attribute.name(), .reference = attribute.ref_attr_name()};
  auto& value = result.value;
  switch (attribute.type()) {
    case proto::AttributeProto::INT: value = attribute.i(); break;
    case proto::AttributeProto::FLOAT: value = double{attribute.f()}; break;
    case proto::AttributeProto::STRING: value = attribute.s(); break;
    case proto::AttributeProto::INTS: value = Ints(attribute.ints().begin(), attribute.ints().end()); break;
    case proto::AttributeProto::FLOATS: value = Reals(attribute.floats().begin(), attribute.floats().end()); break;
    case proto::AttributeProto::STRINGS:
      value = std::vector<std::string>(attribute.strings().begin(), attribute.strings().end());
      break;
    case proto::AttributeProto::TENSOR: value = read_tensor(*attribute.mutable_t()); break;
    case proto::AttributeProto::GRAPH: value = std::make_shared<SourceGraph>(read_graph(*attribute.mutable_g())); break;
    default: break;
  }
  return result;
}

/// Appends the names that a subgraph reads and does not define.
void add_captures(const SourceGraph& graph, std::vector<std::string>& captures) {
  std::set<std::string_view> seen;
  for (const SourceInput& input : graph.inputs) seen.insert(input.name);
  for (const StoredTensor& initializer : graph.initializers) seen.insert(initializer.name);
  for (const SourceNode& node : graph.nodes) seen.insert(node.outputs.begin(), node.outputs.end());
  const auto add = [&](const std::vector<std::string>& names) {
    for (const std::string& name : names) {
      if (seen.insert(name).second) captures.push_back(name);
    }
  };
  for (const SourceNode& node : graph.nodes) {
    add(node.inputs);
    add(node.captures);
  }
  add(graph.outputs);
}

SourceNode read_node(proto::NodeProto& node) {
  SourceNode result{.name = node.name(),
                    .op = full_name(node.domain(), node.op_type(), node.overload()),
                    .inputs = {node.input().begin(), node.input().end()},
                    .outputs = {node.output().begin(), node.output().end()}};
  for (const std::string& output : result.outputs) {
    if (result.name.empty()) result.name = output;
  }
  for (proto::AttributeProto& attribute : *node.mutable_attribute()) {
    const auto& value = result.attributes.emplace_back(read_attribute(attribute)).value;
    if (const auto* graph = std::get_if<std::shared_ptr<const SourceGraph>>(&value)) {
      add_captures(**graph, result.captures);
    }
  }
  return result;
}

SourceInput read_input(const proto::ValueInfoProto& input) {
  const proto::TypeProto::Tensor& tensor = input.type().tensor_type();
  SourceInput result{.name = input.name(), .is_tensor = input.type().has_tensor_type(), .type = tensor.elem_type()};
  if (!tensor.has_shape()) return result;
  result.shape.emplace();
  for (const proto::TensorShapeProto::Dimension& size : tensor.shape().dim()) {
    result.shape->push_back(size.has_dim_value() && size.dim_value() >= 0 ? Dim(size.dim_value()) : Dim());
  }
  return result;
}

SourceGraph read_graph(proto::GraphProto& graph) {
  SourceGraph result;
  for (const proto::ValueInfoProto& input : graph.input()) result.inputs.push_back(read_input(input));
  for (proto::TensorProto& tensor : *graph.mutable_initializer()) result.initializers.push_back(read_tensor(tensor));
  for (const proto::SparseTensorProto& tensor : graph.sparse_initializer()) {
    result.initializers.push_back({.name = tensor.values().name(), .sparse = true});
  }
  result.nodes.reserve(graph.node_size());
  for (proto::NodeProto& node : *graph.mutable_node()) result.nodes.push_back(read_node(node));
  for (const proto::ValueInfoProto& output : graph.output()) result.outputs.push_back(output.name());
  return result;
}

SourceFunction read_function(proto::FunctionProto& function) {
  SourceFunction result{.opset = default_opset(function.opset_import())};
  for (const std::string& input : function.input()) result.body.inputs.push_back({.name = input});
  for (proto::NodeProto& node : *function.mutable_node()) result.body.nodes.push_back(read_node(node));
  result.body.outputs.assign(function.output().begin(), function.output().end());
  for (proto::AttributeProto& entry : *function.mutable_attribute_proto()) {
    result.defaults.push_back(read_attribute(entry));
  }
  return result;
}

std::optional<SourceModel> try_parse(const Tensor& file) {
  check_layer_count(file, {proto::ModelProto::kGraphFieldNumber, proto::GraphProto::kNodeFieldNumber});
  protobuf::Arena arena;
  auto& model = *protobuf::Arena::Create<proto::ModelProto>(&arena);
  auto& graph = *model.mutable_graph();
  std::vector<Tensor> graph_parts;
  std::vector<Tensor> initializers;
  if (!parse_except(file, proto::ModelProto::kGraphFieldNumber, model, graph_parts)) return std::nullopt;
  if (graph_parts.empty() || model.opset_import().empty()) return std::nullopt;
  for (const Tensor& part : graph_parts) {
    if (!parse_except(part, proto::GraphProto::kInitializerFieldNumber, graph, initializers)) return std::nullopt;
  }

  SourceModel result{.graph = read_graph(graph), .opset = default_opset(model.opset_import())};
  for (const proto::ValueInfoProto& tensor : graph.value_info()) {
    result.inner_types.emplace_back(tensor.name(), tensor.type().tensor_type().elem_type());
  }
  for (const Tensor& initializer : initializers) {
    proto::TensorProto tensor;
    std::vector<Tensor> raw;
    if (!parse_except(initializer, proto::TensorProto::kRawDataFieldNumber, tensor, raw)) return std::nullopt;
    StoredTensor& stored = result.graph.initializers.emplace_back(read_tensor(tensor));
    if (!raw.empty() && raw.back().size() > 0) stored.bytes = raw.back();
  }
  for (proto::FunctionProto& function : *model.mutable_functions()) {
    const std::string name = full_name(function.domain(), function.name(), function.overload());
    if (!result.functions.emplace(name, read_function(function)).second) fail("function '{}' is defined twice", name);
  }
  return result;
}

}  // namespace

SourceModel parse_model(const Tensor& file) {
  const Tensor bytes = view_bytes(file);
  const bool fits = bytes.size() < INT_MAX;
  if (std::optional<SourceModel> model = fits ? try_parse(bytes) : std::nullopt) return std::move(*model);

  // Every writer puts the IR version first, as field 1.
  constexpr std::byte version_tag{0x08};
  if (bytes.size() == 0 || bytes.bytes()[0] != version_tag) fail("this is not an ONNX model");
  if (!fits) fail("the file is past protobuf's limit of 2 GiB; save the model with its weights as external data");
  fail("this is not a whole ONNX model: the file is cut short or damaged, or its subgraphs nest over 30 deep");
}

}  // namespace tercet::onnx

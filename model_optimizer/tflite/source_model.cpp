#include "model_optimizer/tflite/source_model.hpp"

#include <flatbuffers/flexbuffers.h>

#include <unordered_set>

#include "model_optimizer/common/byte_reader.hpp"
#include "model_optimizer/tflite/stored_tensors.hpp"
#include "tercet/plugin/budget.hpp"
#include "tflite_generated.h"

namespace tercet::tflite {
namespace {

constexpr std::int8_t int4_code = 17;

[[noreturn]] void fail_as_damaged() { fail("the file is cut short or damaged"); }

flatbuffers::Verifier verifier_of(const Tensor& file) {
  flatbuffers::Verifier::Options limits;
  // Tables may be shared, so without this a small file could stand for a huge model.
  limits.max_tables = std::min<std::size_t>(file.size() / 4, 50'000'000);
  const std::size_t size = std::min<std::size_t>(file.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1);
  return flatbuffers::Verifier(file.data<std::uint8_t>().data(), size, limits);
}

/// A list that is absent is empty. Any number of tables may share one list or text, so each copy is paid for.
template <class Element, class List>
std::vector<Element> listed(const List* list) {
  if (list == nullptr) return {};
  spend(Resource::bytes, 2 * sizeof(std::int64_t) * list->size());
  return {list->begin(), list->end()};
}

std::string copied(const flatbuffers::String* text) {
  spend(Resource::bytes, 2 * flatbuffers::GetStringView(text).size());
  return flatbuffers::GetString(text);
}

template <class Table>
const Table& entry_at(const flatbuffers::Vector<flatbuffers::Offset<Table>>* list, std::size_t index) {
  if (list == nullptr || index >= list->size()) fail_as_damaged();
  return *list->Get(index);
}

std::optional<ElementType> element_type(std::int8_t code) {
  constexpr std::optional<ElementType> none;
  constexpr std::optional<ElementType> types[] = {f32, f16,  i32, u8,   i64,  none, boolean, i16, none, i8,
                                                  f64, none, u64, none, none, u32,  u16,     i8,  bf16};
  return code >= 0 && code < std::ssize(types) ? types[code] : none;
}

Ints indices_of(file::IndexList kind, const void* list) {
  switch (list == nullptr ? file::IndexList_NONE : kind) {
    case file::IndexList_IntList: return listed<std::int64_t>(static_cast<const file::IntList*>(list)->values());
    case file::IndexList_ShortList: return listed<std::int64_t>(static_cast<const file::ShortList*>(list)->values());
    case file::IndexList_ByteList: return listed<std::int64_t>(static_cast<const file::ByteList*>(list)->values());
    default: return {};
  }
}

Tensor load_constant(const file::TensorEntry& entry, const Tensor& bytes) {
  const std::optional<ElementType> type = element_type(entry.type());
  if (!type) fail("its type, number {}, is not supported", entry.type());
  const Shape shape = listed<std::int64_t>(entry.shape());
  check_limits(to_partial(shape));
  if (entry.type() == int4_code) return unpack_nibbles(bytes, shape);
  const auto count = static_cast<std::int64_t>(bytes.size() / size_of(*type));
  if (const file::SparseLayout* sparse = entry.sparse()) {
    SparseLayout layout{listed<std::int64_t>(sparse->order()), listed<std::int64_t>(sparse->blocked_axes()), {}};
    for (const auto* level : listed<const file::SparseLevel*>(sparse->levels())) {
      layout.levels.push_back({level->is_compressed(), level->size(), indices_of(level->starts_type(), level->starts()),
                               indices_of(level->positions_type(), level->positions())});
    }
    return densify(bytes.region(0, *type == boolean ? u8 : *type, {count}), shape, layout).converted(*type);
  }
  if (count != element_count(shape))
    fail("{} bytes do not fit {} {}", bytes.size(), to_string(*type), to_string(shape));
  return *type == boolean ? bytes.reshaped(shape).converted(boolean) : bytes.region(0, *type, shape);
}

/// Null if the buffer is empty.
Tensor bytes_in(const Tensor& file, const file::Bytes& buffer) {
  if (buffer.offset() > 1) {
    if (buffer.offset() > file.size() || buffer.size() > file.size() - buffer.offset()) fail_as_damaged();
    return file.region(buffer.offset(), u8, {static_cast<std::int64_t>(buffer.size())});
  }
  if (buffer.data() == nullptr || buffer.data()->size() == 0) return {};  // NOLINT(readability-container-size-empty)
  return file.region(buffer.data()->data() - file.data<std::uint8_t>().data(), u8, {buffer.data()->size()});
}

SourceTensor read_tensor(const Tensor& file, const file::Root& root, const file::TensorEntry& entry) {
  SourceTensor tensor{.name = copied(entry.name()), .type = element_type(entry.type())};
  const Ints open_shape = listed<std::int64_t>(entry.open_shape());
  for (const std::int64_t size : open_shape.empty() ? listed<std::int64_t>(entry.shape()) : open_shape) {
    tensor.shape.push_back(size < 0 ? Dim() : Dim(size));
  }
  if (const file::Scales* scales = entry.quantization(); scales != nullptr && tensor.type && is_integer(*tensor.type)) {
    if (scales->custom_kind() != 0) tensor.type.reset();
    tensor.scales = listed<double>(scales->scales());
    if (tensor.scales == Reals{0}) tensor.scales.clear();
    for (std::size_t index = 0; scales->zero_points() != nullptr && index < scales->zero_points()->size(); ++index) {
      spend(Resource::bytes, 2 * sizeof(std::int64_t));
      // Old converters do not align these.
      const auto* at = scales->zero_points()->Data() + index * sizeof(std::int64_t);
      std::memcpy(&tensor.zero_points.emplace_back(), at, sizeof(std::int64_t));
    }
    // Some converters give a bias the axis of its weights.
    tensor.quantized_axis = tensor.shape.size() == 1 ? 0 : scales->axis();
  }
  tensor.is_state = entry.is_state();
  if (const Tensor bytes = entry.buffer() == 0 ? Tensor() : bytes_in(file, entry_at(root.buffers(), entry.buffer()))) {
    tensor.load = [&entry, bytes] { return load_constant(entry, bytes); };
  } else if (tensor.type && is_static(tensor.shape) && element_count(tensor.shape) == 0) {
    tensor.load = [empty = Tensor(*tensor.type, to_shape(tensor.shape))] { return empty; };
  }
  return tensor;
}

/// The schema leaves options without fields, so each is verified as it is read.
Settings builtin_options(const Tensor& file, const file::Options* options, std::string_view fields) {
  const auto* const table = reinterpret_cast<const flatbuffers::Table*>(options);
  flatbuffers::Verifier verifier = verifier_of(file);
  Settings settings;
  flatbuffers::voffset_t slot = 2;
  const auto scalar = [&]<class T>(T fallback) {
    if (table == nullptr) return fallback;
    if (!table->VerifyField<T>(verifier, slot, sizeof(T))) fail_as_damaged();
    return table->GetField<T>(slot, fallback);
  };
  const auto list = [&] {
    if (table == nullptr) return Ints();
    if (!table->VerifyOffset(verifier, slot)) fail_as_damaged();
    const auto* const values = table->GetPointer<const flatbuffers::Vector<std::int32_t>*>(slot);
    if (!verifier.VerifyVector(values)) fail_as_damaged();
    return listed<std::int64_t>(values);
  };
  for (const std::string_view field : words_of(fields)) {
    slot += 2;
    const std::string name(field.substr(0, field.find(':')));
    switch (field.back()) {
      case 'b': settings[name] = std::int64_t{scalar(std::uint8_t{0})}; break;
      case 'i': settings[name] = std::int64_t{scalar(std::int32_t{0})}; break;
      case 'd': settings[name] = std::int64_t{scalar(std::int32_t{1})}; break;
      case 'f': settings[name] = double{scalar(0.0F)}; break;
      case 'l': settings[name] = list(); break;
      default: break;
    }
  }
  return settings;
}

Settings custom_options(const std::vector<std::uint8_t>& bytes, std::string_view fields) {
  Settings settings;
  if (fields != "*") {
    ByteReader reader(Tensor::copy_of(u8, {std::ssize(bytes)}, bytes.data()));
    for (const std::string_view field : words_of(fields)) {
      settings[std::string(field.substr(0, field.find(':')))] = std::int64_t{reader.read<std::int32_t>()};
    }
    return settings;
  }
  std::vector<std::uint8_t> seen;
  if (!flexbuffers::VerifyBuffer(bytes.data(), bytes.size(), &seen)) fail("its options are damaged");
  const flexbuffers::Map map = flexbuffers::GetRoot(bytes).AsMap();
  for (std::size_t index = 0; index < map.size(); ++index) {
    const flexbuffers::Reference value = map.Values()[index];
    if (value.IsFloat()) settings[map.Keys()[index].AsKey()] = value.AsDouble();
    if (value.IsIntOrUint() || value.IsBool()) settings[map.Keys()[index].AsKey()] = value.AsInt64();
  }
  return settings;
}

Ints tensor_indices(const flatbuffers::Vector<std::int32_t>* list, const SourceGraph& graph, std::int64_t lowest = 0) {
  Ints indices = listed<std::int64_t>(list);
  for (const std::int64_t index : indices) {
    if (index < lowest || index >= std::ssize(graph.tensors)) fail("there is no tensor number {}", index);
  }
  return indices;
}

/// Names may be missing or repeated. The ports keep theirs.
void make_names_unique(SourceGraph& graph) {
  Ints order = graph.inputs;
  for (const Ints& more : {graph.outputs, axis_range(0, std::ssize(graph.tensors))}) {
    order.insert(order.end(), more.begin(), more.end());
  }
  std::unordered_set<std::string> taken{""};
  std::vector<bool> is_done(graph.tensors.size());
  for (const std::int64_t index : order) {
    std::string& name = graph.tensors[index].name;
    while (!is_done[index] && !taken.insert(name).second) name += "#" + std::to_string(index);
    is_done[index] = true;
  }
}

SourceGraph read_graph(const Tensor& file, const file::Root& root, const file::Subgraph& stored) {
  SourceGraph graph;
  for (const auto* entry : listed<const file::TensorEntry*>(stored.tensors())) {
    graph.tensors.push_back(read_tensor(file, root, *entry));
  }
  graph.inputs = tensor_indices(stored.inputs(), graph);
  graph.outputs = tensor_indices(stored.outputs(), graph);
  make_names_unique(graph);
  for (const auto* step : listed<const file::Step*>(stored.steps())) {
    const file::StepKind& kind = entry_at(root.kinds(), step->kind());
    SourceOperator& added = graph.operators.emplace_back();
    added = {std::max<std::int32_t>(kind.code(), kind.short_code()), copied(kind.custom_name()),
             tensor_indices(step->inputs(), graph, no_tensor), tensor_indices(step->outputs(), graph)};
    if (added.code != custom_code) added.custom_name.clear();
    added.options = [file, step, is_custom = added.code == custom_code](std::string_view fields) {
      return is_custom ? custom_options(listed<std::uint8_t>(step->custom_options()), fields)
                       : builtin_options(file, step->options(), fields);
    };
  }
  return graph;
}

}  // namespace

std::vector<SourceGraph> parse_model(const Tensor& file) {
  if (file.size() < 8 || !file::RootBufferHasIdentifier(file.bytes().data())) fail("this is not a TFLite model");
  flatbuffers::Verifier verifier = verifier_of(file);
  if (!file::VerifyRootBuffer(verifier)) fail_as_damaged();
  const file::Root& root = *file::GetRoot(file.bytes().data());
  std::vector<SourceGraph> graphs;
  for (const auto* stored : listed<const file::Subgraph*>(root.subgraphs()))
    graphs.push_back(read_graph(file, root, *stored));
  if (graphs.empty()) fail("the model has no graph");
  for (const auto* signature : listed<const file::Signature*>(root.signatures())) {
    for (const auto* ports : {signature->inputs(), signature->outputs()}) {
      for (const auto* port : listed<const file::NamedTensor*>(ports)) {
        if (signature->subgraph() != 0 || port->tensor() >= graphs[0].tensors.size()) continue;
        graphs[0].tensors[port->tensor()].signature_name = copied(port->name());
      }
    }
  }
  return graphs;
}

}  // namespace tercet::tflite

#include "model_optimizer/tensorflow/variables.hpp"

#include <absl/crc/crc32c.h>
#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "model_optimizer/common/byte_reader.hpp"
#include "tercet/plugin/budget.hpp"
#include "tercet/plugin/model_folder.hpp"

namespace tercet::tensorflow {
namespace {

using Entries = std::unordered_map<std::string, std::string>;

const std::string relative_prefix = "variables/variables";
constexpr std::size_t footer_size = 48;
constexpr std::uint64_t table_magic = 0xdb4775248b80fb57;
constexpr std::size_t max_key_size = 4096;
constexpr int max_restore_depth = 4;

std::uint32_t masked_checksum(std::string_view bytes) {
  return std::rotr(static_cast<std::uint32_t>(absl::ComputeCrc32c(bytes)), 15) + 0xa282ead8;
}

/// Adds the pairs of the block whose offset and size `handle` reads next. The index is a LevelDB table: each key
/// starts with part of the one before, and a block ends with its restart points, a compression byte and a checksum.
void read_block(const Tensor& file, ByteReader& handle, Entries& entries) {
  const std::uint64_t offset = handle.varint();
  const std::uint64_t size = handle.varint();
  ByteReader block(file);
  block.bytes(offset);
  block.bytes(size);
  spend(Resource::steps, size);
  if (block.read<std::uint8_t>() != 0) fail("a compressed index is not supported");
  if (block.read<std::uint32_t>() != masked_checksum(bytes_of(file).substr(offset, size + 1)) || size < 4)
    fail("the file is damaged");
  const std::uint64_t restarts = ByteReader(file.region(offset + size - 4, u8, {4})).read<std::uint32_t>();
  if (4 * (restarts + 1) > size) fail("the file is damaged");

  ByteReader pairs(file.region(offset, u8, {static_cast<std::int64_t>(size - 4 * (restarts + 1))}));
  std::string key;
  while (!pairs.rest().empty()) {
    const std::uint64_t shared = pairs.varint();
    const std::uint64_t own = pairs.varint();
    const std::uint64_t value_size = pairs.varint();
    key = key.substr(0, shared).append(pairs.bytes(own));
    spend(Resource::bytes, key.size() + value_size);
    if (key.size() > max_key_size) fail("a name is past the limit of {} bytes", max_key_size);
    if (!entries.emplace(key, pairs.bytes(value_size)).second) fail("the file is damaged");
  }
}

Entries read_table(const Tensor& file) {
  if (file.size() < footer_size ||
      ByteReader(file.region(file.size() - 8, u8, {8})).read<std::uint64_t>() != table_magic) {
    fail("the file is cut short, or is no checkpoint's index");
  }
  ByteReader footer(file.region(file.size() - footer_size, u8, {footer_size}));
  Entries metadata, blocks, entries;
  read_block(file, footer, metadata);
  read_block(file, footer, blocks);
  for (const auto& [last_key, place] : blocks) {
    ByteReader handle(Tensor::copy_of(u8, {std::ssize(place)}, place.data()));
    read_block(file, handle, entries);
  }
  return entries;
}

/// Follows the nodes that would restore the variables, to see which key goes to which. `arguments` names the
/// variables that a function was given.
void trace_restoring(const SourceModel& model, const SourceGraph& graph, const std::vector<std::string>& arguments,
                     Entries& keys, int depth) {
  const auto name_of = [&](Port port) {
    return port.node < arguments.size() ? arguments[port.node] : graph[port].name;
  };
  for (const SourceNode& node : graph.nodes) {
    if ((node.op == "Assign" || node.op == "AssignVariableOp") && node.inputs.size() == 2) {
      const Port value = graph.origin(node.inputs[1]);
      if (graph[value].op != "RestoreV2") continue;
      const std::vector<std::string>& names = graph[graph[value].input(1)].texts;
      if (value.index < names.size()) keys[name_of(node.inputs[0])] = names[value.index];
    }
  }
  const auto callee = [](const SourceNode& node) { return node.settings.find("f"); };
  const auto restores = [&](const SourceNode& node) {
    return callee(node) != node.settings.end() && (depth > 0 || node.name == model.restore_node);
  };
  const auto call = std::ranges::find_if(graph.nodes, restores);
  if (call == graph.nodes.end() || depth == max_restore_depth) return;
  std::vector<std::string> given(call->inputs.size());
  std::ranges::transform(call->inputs, given.begin(), name_of);
  trace_restoring(model, model.function(to_string(callee(*call)->second)), given, keys, depth + 1);
}

}  // namespace

Variables::Variables(const SourceModel& model, const std::filesystem::path& model_file)
    : model_(&model), model_file_(model_file), prefix_(model_file.parent_path() / relative_prefix) {}

Tensor Variables::value_of(const SourceNode& variable) {
  if (!model_->is_saved_model)
    fail("this graph is not frozen, so it lacks its variables; freeze it, or export a SavedModel");
  if (model_file_.empty()) fail("a SavedModel's variables are read from its folder, so it cannot be read from memory");
  if (entries_.empty()) read_index();
  const auto key = keys_.find(variable.name);
  Tensor value = read(key != keys_.end() ? key->second : variable.name);

  const auto declared = variable.settings.find("shape");
  const Ints* const sizes = declared == variable.settings.end() ? nullptr : std::get_if<Ints>(&declared->second);
  const auto fits = [](std::int64_t size, std::int64_t saved) { return size < 0 || size == saved; };
  if (sizes != nullptr && !std::ranges::equal(*sizes, value.shape(), fits)) {
    fail("it has shape {}, but {}.index gives it {}", to_string(*sizes), prefix_, to_string(value.shape()));
  }
  return value;
}

void Variables::read_index() {
  const Tensor file = map_in_folder(model_file_, relative_prefix + ".index");
  try {
    entries_ = read_table(file);
  } catch (...) {
    rethrow_with_context(prefix_ + ".index");
  }
  trace_restoring(*model_, model_->graph, {}, keys_, 0);
}

Tensor Variables::read(const std::string& key) {
  if (key.empty() || !entries_.contains(key)) fail("{}.index has no variable '{}'", prefix_, key);
  const CheckpointEntry entry = parse_checkpoint_entry(entries_[key]);
  const std::string ending = fmt::format(".data-{:05}-of-{:05}", entry.shard, parse_shard_count(entries_[""]));
  Tensor& shard = shards_[entry.shard];
  if (!shard) shard = map_in_folder(model_file_, relative_prefix + ending);
  try {
    const Tensor value = shard.region(entry.offset, entry.type == boolean ? u8 : entry.type, entry.shape);
    spend(Resource::steps, value.size());
    if (masked_checksum(bytes_of(value)) != entry.masked_checksum)
      fail("its checksum is wrong: the file is damaged, or another model's");
    return value.converted(entry.type);
  } catch (...) {
    rethrow_with_context(prefix_ + ending);
  }
}

}  // namespace tercet::tensorflow

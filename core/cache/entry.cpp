#include "core/cache/entry.hpp"

#include "core/cache/digest.hpp"
#include "core/cache/shelf.hpp"
#include "core/cache/snapshot.hpp"
#include "core/graph/ports.hpp"
#include "core/runtime/placement.hpp"
#include "tercet/plugin/memory.hpp"
#include "tercet/plugin/ops.hpp"

namespace tercet::cache {
namespace {

constexpr std::string_view graph_section = "graph";
/// Smaller constants lie together, and are checked before any use, since they may decide sizes.
constexpr std::size_t large_constant = 16 * 1024;

std::string target_key(const Target& target) {
  RecordWriter key;
  for (const auto& [device, info, options, image] : target.members) {
    key.texts({info.name, hardware_key(*device, options), std::string(to_string(options.precision)),
               image ? image->info().name + image->info().signature : ""});
    for (const int number : {static_cast<int>(options.hint), options.streams, options.threads, int{options.optimize}}) {
      key.number(number);
    }
  }
  for (const auto& [layer, member] : target.affinity) {
    key.text(layer);
    key.number(member);
  }
  return digest_of(key.result());
}

/// What the names of a target's sections start with.
std::string prefix_of(const Target& target) {
  std::string builds;
  for (const Target::Member& member : target.members) builds += build_key(*member.device);
  return target_key(target) + digest_of(builds) + '/';
}

/// Hands out an archive's constants. Most are only the sources of packed weights, and are never read or checked.
class Constants {
 public:
  explicit Constants(const Archive& archive) : archive_(archive), weights_(archive.find(weights_section)) {}

  Tensor fetch(std::int64_t offset, ElementType type, Shape shape) {
    Tensor tensor = weights_.region(offset, type, std::move(shape));
    const Archive::Bytes bytes = weights_.bytes().subspan(offset, tensor.bytes().size());
    if (bytes.size() < large_constant) {
      small_.push_back(bytes);
      return tensor;
    }
    const auto owner = std::make_shared<const Tensor>(tensor);
    large_.push_back({bytes, owner});
    ++doubts_[bytes.data()];
    return {type, tensor.shape(), tensor.bytes().data(), owner};
  }

  /// Before compiling.
  void check_small(const Graph& graph) {
    archive_.check(small_);
    const Readers readers(graph);
    for (const Node* node : graph.nodes()) {
      if (node->is(ops::Constant) && readers.only(node->output()) != nullptr) {
        --doubts_[node->output().known().bytes().data()];
      }
    }
  }

  /// After compiling, when the graph is gone: whoever still holds a constant will read it.
  void check_large(const Shelf& shelf) const {
    std::vector<Archive::Bytes> used;
    for (const auto& [bytes, holders] : large_) {
      if (!holders.expired() || doubts_.at(bytes.data()) > 0 || !shelf.has_spared(bytes.data())) used.push_back(bytes);
    }
    // A table of embeddings is read only here and there, so it leaves memory again as it is checked.
    constexpr std::size_t step = std::size_t{16} << 20U;
    for (const Archive::Bytes bytes : used) {
      for (std::size_t start = 0; start < bytes.size(); start += step) {
        const Archive::Bytes part = bytes.subspan(start, std::min(step, bytes.size() - start));
        archive_.check({part});
        release_mapped_pages(part);
      }
    }
  }

 private:
  struct Large {
    Archive::Bytes bytes;
    std::weak_ptr<const Tensor> holders;
  };

  const Archive& archive_;
  Tensor weights_;
  std::vector<Archive::Bytes> small_;
  std::vector<Large> large_;
  /// By address, the constants not known to have one reader. Of several, one may pack them and another not.
  std::map<const std::byte*, int> doubts_;
};

}  // namespace

std::filesystem::path entry_name(const std::string& model_digest, const Target& target) {
  return digest_of(model_digest + target_key(target)) + ".entry";
}

std::shared_ptr<Program> load_program(const Archive& archive, const Folder& folder, const Target& target,
                                      const std::string& source, const std::string& model_digest) {
  const std::string prefix = prefix_of(target);
  const Tensor record = archive.find(prefix + std::string(graph_section));
  if (!record) return nullptr;
  try {
    archive.check(archive.starting_with(prefix));
    RecordReader in(record.bytes());
    const std::string digest(in.text());
    if (!model_digest.empty() && digest != model_digest) return nullptr;
    Constants constants(archive);
    Graph graph = read_snapshot(in, std::bind_front(&Constants::fetch, &constants));
    Interface interface{source, ports_of(graph.inputs()), ports_of(graph.outputs())};
    // Optimising may have found out sizes that the model, as users see it, leaves unknown.
    for (Port& output : interface.outputs) {
      PartialShape declared = read_shape(in);
      if (!compatible(declared, output.shape)) return nullptr;
      output.shape = std::move(declared);
    }
    constants.check_small(graph);

    const auto shelf = std::make_shared<Shelf>(folder, archive, prefix, digest);
    auto program =
        std::make_shared<Program>(std::move(interface), PreparedGraph{std::move(graph)}, target, shelf->store_maker());
    constants.check_large(*shelf);
    program->was_precompiled = true;
    return program;
  } catch (const std::exception&) {
    // If the fault is not the archive's, compiling afresh will meet it again.
    return nullptr;
  }
}

std::shared_ptr<Program> EntryWriter::compile(const Model& model, const Target& target) {
  Graph graph = prepare_graph(model.graph(), target).graph;
  for (const Node* node : graph.nodes()) {
    if (node->is(ops::Constant) && node->output().known().bytes().size() < large_constant) {
      weights_.place(node->output().known());
    }
  }
  RecordWriter record;
  record.text(model_digest_);
  write_snapshot(record, graph, [this](const Tensor& constant) {
    const std::size_t offset = weights_.place(constant);
    release_mapped_pages(constant.bytes());
    return offset;
  });
  for (const Port& output : model.outputs()) write_shape(record, output.shape);

  const std::string prefix = prefix_of(target);
  const auto shelf = std::make_shared<Shelf>(folder_, std::nullopt, prefix, model_digest_);
  auto program =
      std::make_shared<Program>(Interface::of(model), PreparedGraph{std::move(graph)}, target, shelf->store_maker());
  sections_.merge(shelf->take_gathered(stands_alone_));
  sections_[prefix + std::string(graph_section)] = to_tensor(record.result());
  return program;
}

ArchiveWriter EntryWriter::finish() const {
  ArchiveWriter archive;
  for (const auto& [name, bytes] : sections_) archive.add(name, {{bytes}});
  std::vector<ArchiveWriter::Piece> pieces;
  for (const auto& [tensor, offset] : weights_.blocks()) pieces.push_back({tensor, offset});
  archive.add(std::string(weights_section), std::move(pieces));
  return archive;
}

}  // namespace tercet::cache

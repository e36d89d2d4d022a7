#pragma once

#include "core/cache/folder.hpp"
#include "core/ir/weights.hpp"
#include "core/runtime/program.hpp"

// A compiled model in an archive, be that a cache entry or an exported model. For each target it has the graph that
// the devices were given and what they kept; all share the section of weights.
namespace tercet::cache {

inline constexpr std::string_view weights_section = "weights";

/// The name of the model's entry in the cache. It leaves out the build, so that a fresh entry replaces a stale one.
std::filesystem::path entry_name(const std::string& model_digest, const Target& target);

/// Null if the archive was not made for this target by this build, is damaged, or is another model's. An empty
/// `model_digest` takes any model.
std::shared_ptr<Program> load_program(const Archive& archive, const Folder& folder, const Target& target,
                                      const std::string& source, const std::string& model_digest);

/// Compiles, and gathers what `load_program` needs.
class EntryWriter {
 public:
  /// An entry that `stands_alone` also takes what devices share between models.
  EntryWriter(Folder folder, std::string model_digest, bool stands_alone)
      : folder_(std::move(folder)), model_digest_(std::move(model_digest)), stands_alone_(stands_alone) {}

  std::shared_ptr<Program> compile(const Model& model, const Target& target);
  /// For more to be placed in the section of weights.
  ir::WeightsWriter& weights() { return weights_; }
  ArchiveWriter finish() const;

 private:
  Folder folder_;
  std::string model_digest_;
  bool stands_alone_;
  ir::WeightsWriter weights_;
  std::map<std::string, Tensor> sections_;
};

}  // namespace tercet::cache

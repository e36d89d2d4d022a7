#pragma once

#include <filesystem>

#include "tercet/options.hpp"
#include "tercet/plugin/graph.hpp"
#include "tercet/plugin/module.hpp"

namespace tercet {

/// The files of a model. The graph may keep regions of both tensors.
struct ModelSource {
  /// The model file's bytes.
  Tensor model;
  /// Empty for a model in memory, which then has no folder to read from.
  std::filesystem::path path;
  /// The bytes of the weights file that the caller gave; null to look beside `path`.
  Tensor weights{};
  /// Names `weights` in messages.
  std::string weights_name{};
};

/// Builds the graph as the file has it, with shape arithmetic left in so that it can be reshaped.
/// It obeys `options.outputs`. It takes from `options.inputs` only the ranks and sizes that the file leaves
/// open: the caller reshapes afterwards. It throws `Error`, and the caller adds the model file's name.
using ImportFunction = Graph (*)(const ModelSource& source, const ReadOptions& options);

/// What `importer_<format>.so` exports under the name `tercet_importer`.
struct ImporterModule {
  int interface_version = module_interface_version;
  ImportFunction read = nullptr;
};

/// Gathers the layers that an importer cannot translate, so that one message lists them all.
class UnsupportedLayers {
 public:
  /// `reason` is empty where the op is unknown altogether.
  void add(std::string layer, std::string op, std::string reason = {});
  /// Throws if there are any. `subject` starts the message.
  void check(std::string_view subject = "unsupported layers") const;

 private:
  struct Entry {
    std::string layer, op, reason;
  };
  std::vector<Entry> entries_;
};

}  // namespace tercet

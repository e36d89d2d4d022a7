#pragma once

#include <filesystem>
#include <list>
#include <vector>

#include "tercet/files.hpp"
#include "tools/common/model_options.hpp"

namespace tercet::apps {

bool is_same_file(const std::filesystem::path& a, const std::filesystem::path& b);

/// Throws if an output cannot be written, is named twice, or is one of the model's files or of `inputs`.
/// To be called before long work. Empty paths are skipped.
void check_outputs(const std::vector<std::filesystem::path>& outputs, const ModelOptions& model,
                   const std::vector<std::filesystem::path>& inputs = {});

/// While it lives, Ctrl-C and the like do not end the program, so that half-written files can be removed.
/// Its destructor delivers them.
class HeldSignals {
 public:
  HeldSignals();
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;
  ~HeldSignals();

  /// Throws if one has come.
  static void check();

 private:
  std::vector<void (*)(int)> previous_;
};

/// Files of which none appears until all are written.
class OutputFiles {
 public:
  StagedFile& add(const std::filesystem::path& path) { return files_.emplace_back(path); }
  void commit();

 private:
  HeldSignals signals_;
  std::list<StagedFile> files_;
};

}  // namespace tercet::apps

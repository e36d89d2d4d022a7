#pragma once

#include <filesystem>
#include <vector>

#include "tercet/tensor.hpp"

namespace tercet {

struct MappedFile {
  /// Absolute, with its links unresolved.
  std::filesystem::path path;
  Tensor bytes;
};

/// While it lives, notes each file that `map_file` maps on this thread.
class FileWatch {
 public:
  FileWatch();
  FileWatch(const FileWatch&) = delete;
  FileWatch& operator=(const FileWatch&) = delete;
  ~FileWatch();

  std::vector<MappedFile> files;
};

/// Whether a `StagedFile` has such a name until it is committed.
bool is_staging_name(const std::filesystem::path& path);

}  // namespace tercet

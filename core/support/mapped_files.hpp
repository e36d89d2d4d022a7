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

/// Frees a path by moving its file, if it has one, to a staging name. Without `confirm`, the path is restored in the
/// end.
class SetAside {
 public:
  explicit SetAside(const std::filesystem::path& path);
  SetAside(const SetAside&) = delete;
  SetAside& operator=(const SetAside&) = delete;
  ~SetAside();

  void confirm() { is_replaced_ = true; }

 private:
  std::filesystem::path path_;
  std::filesystem::path aside_;
  bool is_replaced_ = false;
};

/// Whether a `StagedFile` has such a name until it is committed.
bool is_staging_name(const std::filesystem::path& path);

}  // namespace tercet

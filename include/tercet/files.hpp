#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string_view>

#include "tercet/tensor.hpp"

namespace tercet {

/// A file's bytes as a read-only u8 tensor, mapped while it or a region of it lives. Throws, naming the file.
Tensor map_file(const std::filesystem::path& path);

/// A file that appears whole or not at all: written beside its path, and renamed by `commit`.
/// Every failure throws, naming the file. Without `commit`, nothing is left behind.
class StagedFile {
 public:
  explicit StagedFile(std::filesystem::path path);
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;
  ~StagedFile();

  void write(std::span<const std::byte> bytes);
  void write(std::string_view text) { write(std::as_bytes(std::span(text))); }
  void commit();

 private:
  std::filesystem::path path_;
  std::filesystem::path staging_path_;
  int descriptor_ = -1;
};

}  // namespace tercet

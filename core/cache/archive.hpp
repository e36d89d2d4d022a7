#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "tercet/tensor.hpp"

// The container of exported models and cache entries: named sections that can be used where they are mapped, with a
// checksum for each block. docs/startup.md has the layout.
namespace tercet::cache {

class ArchiveWriter {
 public:
  /// Some bytes of a section. Gaps between pieces are zeros.
  struct Piece {
    Tensor bytes;
    std::size_t offset = 0;
  };

  /// The pieces are in order.
  void add(std::string name, std::vector<Piece> pieces) { sections_.emplace_back(std::move(name), std::move(pieces)); }
  /// Whole or not at all.
  void write(const std::filesystem::path& path) const;

 private:
  std::vector<std::pair<std::string, std::vector<Piece>>> sections_;
};

bool is_archive(const Tensor& file);

/// Safe to share between threads. Errors give the cause alone.
class Archive {
 public:
  using Bytes = std::span<const std::byte>;

  /// Throws if the file is no archive, is of a later version, or its index is damaged.
  explicit Archive(Tensor file);

  /// A section as u8, aligned to 64 bytes; null if there is none. Its bytes are unchecked.
  Tensor find(std::string_view name) const;
  /// A section's checked bytes; null if it is missing or damaged.
  Tensor find_whole(std::string_view name) const;
  /// A section's checked bytes. Throws if it is missing or damaged.
  Tensor read(std::string_view name) const;
  /// Throws if one of these parts of sections is damaged. Uses the threads of the current arena.
  void check(const std::vector<Bytes>& parts) const;
  /// The sections whose names start so.
  std::vector<Bytes> starting_with(std::string_view prefix) const;

 private:
  bool are_whole(const std::vector<Bytes>& parts) const;

  Tensor file_;
  /// All before the index.
  Bytes data_;
  std::map<std::string_view, Bytes> sections_;
  std::vector<std::int64_t> checksums_;
};

}  // namespace tercet::cache

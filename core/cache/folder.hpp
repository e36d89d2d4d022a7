#pragma once

#include <optional>

#include "core/cache/archive.hpp"

namespace tercet::cache {

inline constexpr std::string_view parts_folder = "parts";
inline constexpr std::string_view sources_folder = "sources";

/// The files in `cache_dir`, which many processes may share. A file that cannot be read is as good as absent, and one
/// that cannot be written is left out. With an empty path there are none.
class Folder {
 public:
  /// Throws if the path names something other than a folder.
  explicit Folder(const std::filesystem::path& path);

  explicit operator bool() const { return !path_.empty(); }

  std::optional<Archive> open(const std::filesystem::path& name) const;
  void write(const std::filesystem::path& name, const ArchiveWriter& archive) const;

  /// For files of one section. `stamp` tells a fresh one from a stale one; the result is null unless it is fresh.
  Tensor read_part(const std::filesystem::path& name, std::string_view stamp) const;
  void write_part(const std::filesystem::path& name, std::string stamp, const Tensor& bytes) const;

 private:
  std::filesystem::path path_;
};

}  // namespace tercet::cache

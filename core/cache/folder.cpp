#include "core/cache/folder.hpp"

#include <chrono>

#include "core/support/mapped_files.hpp"
#include "tercet/files.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet::cache {
namespace {

namespace fs = std::filesystem;

/// What a killed writer leaves would otherwise stay for good.
void remove_abandoned_files(const fs::path& folder) {
  const auto long_ago = fs::file_time_type::clock::now() - std::chrono::hours(1);
  for (const fs::path& place : {folder, folder / parts_folder, folder / sources_folder}) {
    std::error_code gone;
    for (const fs::directory_entry& entry : fs::directory_iterator(place, gone)) {
      if (is_staging_name(entry.path()) && entry.last_write_time(gone) < long_ago) fs::remove(entry, gone);
    }
  }
}

}  // namespace

Folder::Folder(const fs::path& path) : path_(path.empty() ? path : fs::absolute(path)) {
  std::error_code unreadable;
  const fs::file_status status = fs::status(path_, unreadable);
  if (exists(status) && !is_directory(status)) fail("the cache '{}' is not a folder", path.string());
}

std::optional<Archive> Folder::open(const fs::path& name) const {
  // The first exception of a process takes milliseconds, which a mere miss should not cost.
  if (std::error_code unreadable; path_.empty() || !fs::exists(path_ / name, unreadable)) return std::nullopt;
  try {
    return Archive(map_file(path_ / name));
  } catch (const Error&) {
    return std::nullopt;
  }
}

void Folder::write(const fs::path& name, const ArchiveWriter& archive) const {
  if (path_.empty()) return;
  try {
    fs::create_directories((path_ / name).parent_path());
    if (!name.has_parent_path()) remove_abandoned_files(path_);
    archive.write(path_ / name);
  } catch (const std::runtime_error&) {
    return;
  }
}

Tensor Folder::read_part(const fs::path& name, std::string_view stamp) const {
  const std::optional<Archive> archive = open(name);
  return archive ? archive->find_whole(stamp) : Tensor();
}

void Folder::write_part(const fs::path& name, std::string stamp, const Tensor& bytes) const {
  ArchiveWriter archive;
  archive.add(std::move(stamp), {{bytes}});
  write(name, archive);
}

}  // namespace tercet::cache

#include "core/cache/source_files.hpp"

#include <algorithm>

#include "core/cache/digest.hpp"
#include "core/cache/snapshot.hpp"
#include "core/runtime/modules.hpp"
#include "tercet/files.hpp"
#include "tercet/plugin/text.hpp"

namespace tercet::cache {
namespace {

namespace fs = std::filesystem;

fs::path note_name(const fs::path& model) { return fs::path(sources_folder) / digest_of(fs::absolute(model).native()); }

/// Another build may read the same files as another graph.
std::string readers_stamp() { return digest_of(runtime_build() + describe_importer_files()); }

/// Formats with two files look for the second by its ending, so a new file of that kind may change the model.
void add_rivals(const fs::path& file, std::vector<std::string>& names) {
  const std::string ending = lower_case(file.extension().native());
  for (const fs::directory_entry& entry : fs::directory_iterator(file.parent_path())) {
    if (lower_case(entry.path().extension().native()) == ending) names.push_back(entry.path().filename());
  }
}

std::string digest_of_files(const std::vector<MappedFile>& files) {
  std::vector<std::string> rivals;
  if (files.size() > 1) add_rivals(files[1].path, rivals);
  std::ranges::sort(rivals);
  RecordWriter names;
  names.texts(rivals);

  std::vector<std::span<const std::byte>> runs{bytes_of(names.result())};
  for (const MappedFile& file : files) runs.emplace_back(file.bytes.bytes());
  return digest_of(runs);
}

}  // namespace

std::string digest_of(const Model& model) {
  std::vector<std::span<const std::byte>> runs;
  RecordWriter layers;
  write_snapshot(layers, model.graph(), [&](const Tensor& constant) {
    runs.emplace_back(constant.bytes());
    return 0;
  });
  runs.push_back(bytes_of(layers.result()));
  return digest_of(runs);
}

void note_source(const Folder& folder, const fs::path& path, const std::vector<MappedFile>& files,
                 const std::string& model_digest) {
  RecordWriter note;
  note.number(std::ssize(files));
  for (const MappedFile& file : files) note.text(file.path.native());
  try {
    note.text(digest_of_files(files));
  } catch (const fs::filesystem_error&) {
    return;
  }
  note.text(model_digest);
  folder.write_part(note_name(path), readers_stamp(), to_tensor(note.result()));
}

std::optional<std::string> recall_source(const Folder& folder, const fs::path& path) {
  const Tensor bytes = folder.read_part(note_name(path), readers_stamp());
  if (!bytes) return std::nullopt;
  try {
    RecordReader note(bytes.bytes());
    std::vector<MappedFile> files(note.count());
    for (MappedFile& file : files) {
      file.path = note.text();
      file.bytes = map_file(file.path);
    }
    if (note.text() != digest_of_files(files)) return std::nullopt;
    return std::string(note.text());
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

}  // namespace tercet::cache

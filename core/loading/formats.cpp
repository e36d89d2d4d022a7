#include "core/loading/formats.hpp"

#include <algorithm>

#include "core/cache/exported.hpp"
#include "core/ir/ir.hpp"
#include "core/loading/file_kinds.hpp"
#include "core/runtime/modules.hpp"
#include "tercet/files.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/model_folder.hpp"
#include "tercet/plugin/text.hpp"

namespace tercet {
namespace {

namespace fs = std::filesystem;
using enum FileKind::Part;

/// How the names of a format's two files end.
struct FilePair {
  std::string_view format, definition, weights;
};

constexpr FilePair file_pairs[] = {{"caffe", ".prototxt", ".caffemodel"},
                                   {"darknet", ".cfg", ".weights"},
                                   {"mxnet", "-symbol.json", ".params"},
                                   {"keras", ".json", ".h5"}};

/// What the two files of a model have in common: "net" for "Net.cfg", "net-symbol.json" and "net-0010.params".
std::string model_name(const fs::path& file) {
  std::string name = lower_case(file.stem().native());
  if (name.ends_with("-symbol") || name.ends_with(".weights")) return name.substr(0, name.find_last_of("-."));
  const std::size_t mark = name.find_last_not_of("0123456789");
  const bool has_epoch = lower_case(file.extension().native()) == ".params" && mark != std::string::npos;
  if (has_epoch && name[mark] == '-') name.resize(mark);
  return name;
}

std::vector<fs::path> files_beside(const fs::path& file, std::string_view ending) {
  std::vector<fs::path> found;
  std::error_code unreadable;
  for (const auto& entry : fs::directory_iterator(fs::absolute(file).parent_path(), unreadable)) {
    const std::string name = lower_case(entry.path().filename().native());
    if (name.ends_with(ending) && !name.starts_with('.')) found.push_back(file.parent_path() / entry.path().filename());
  }
  std::ranges::sort(found);
  return found;
}

/// The other file of a model: the one of the same name, or else the only one that is not named after another model.
fs::path find_partner(const fs::path& file, std::string_view own_ending, std::string_view ending,
                      std::string_view advice) {
  std::vector<fs::path> candidates = files_beside(file, ending);
  const std::string name = model_name(file);
  const auto has_the_name = [&](const fs::path& other) { return model_name(other) == name; };
  if (std::ranges::any_of(candidates, has_the_name)) {
    std::erase_if(candidates, std::not_fn(has_the_name));
  } else {
    std::vector<std::string> taken;
    for (const fs::path& rival : files_beside(file, own_ending)) taken.push_back(model_name(rival));
    std::ranges::sort(taken);
    std::erase_if(candidates,
                  [&](const fs::path& other) { return std::ranges::binary_search(taken, model_name(other)); });
  }
  if (candidates.size() == 1) {
    try {
      check_in_folder(file, candidates.front().filename());
    } catch (const std::runtime_error& error) {
      fail("{}: {}; {}", file.string(), error.what(), advice);
    }
    return candidates.front();
  }
  if (candidates.empty()) fail("{}: there is no *{} file for it in its folder; {}", file.string(), ending, advice);
  std::vector<std::string> names(candidates.size());
  std::ranges::transform(candidates, names.begin(), [](const fs::path& other) { return other.filename().string(); });
  fail("{}: any of {} could belong to it; {}", file.string(), quoted_list(names), advice);
}

fs::path file_in_folder(const fs::path& folder) {
  for (const char* name : {"saved_model.pb", "saved_model.pbtxt"}) {
    if (fs::exists(folder / name)) return folder / name;
  }
  fail("{}: this is a folder, and no SavedModel: it has no saved_model.pb; name the model's file", folder.string());
}

FileKind identify_named(const Tensor& file, const fs::path& path) {
  try {
    return identify(file, path);
  } catch (...) {
    rethrow_with_context(path.string());
  }
}

}  // namespace

ModelSource open_model(const fs::path& path, const fs::path& weights_path, const ReadOptions& options) {
  std::error_code missing;
  ModelSource source{.path = fs::is_directory(path, missing) ? file_in_folder(path) : path};
  source.model = map_file(source.path);
  const FileKind kind = identify_named(source.model, source.path);
  const FilePair* const pair = std::ranges::find(file_pairs, kind.format, &FilePair::format);
  fs::path other = weights_path;
  if (kind.part == weights) {
    if (other.empty()) {
      other = find_partner(path, pair->weights, pair->definition, "name the definition, and this file with --weights");
    }
    std::swap(source.path, other);
    source.model = map_file(source.path);
  } else if (kind.part == definition && other.empty() && !options.random_weights) {
    other = find_partner(path, pair->definition, pair->weights,
                         "name the weights with --weights, or use --random-weights to time the network");
  }
  if (other.empty()) return source;
  source.weights = map_file(other);
  source.weights_name = other;
  try {
    if (kind.part != whole) refuse_foreign(source.weights);
  } catch (...) {
    rethrow_with_context(source.weights_name);
  }
  return source;
}

ImportFunction importer_for(const ModelSource& source, const ReadOptions& options) {
  const FileKind kind = identify(source.model, source.path);
  if (kind.part == weights) fail("this file holds only weights: the model's definition is needed too");
  if (options.random_weights && (kind.part != definition || source.weights)) {
    fail("random weights are for a Caffe, Darknet, MXNet or Keras definition that comes without its weights");
  }
  if (kind.part == definition && !options.random_weights && !source.weights) {
    fail("this is only a definition: the model's weights are needed too");
  }
  if (options.frame_subsampling != 1 && kind.format != "kaldi") fail("frame subsampling is only for Kaldi's models");
  if (kind.format == "exported") return cache::read_exported;
  return kind.format == "ir" ? read_ir : load_importer_module(kind.format).read;
}

}  // namespace tercet

#include "tools/common/input_files.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tercet/error.hpp"
#include "tools/common/npz.hpp"
#include "tools/common/preprocess_flags.hpp"
#include "tools/common/text.hpp"

namespace tercet::apps {
namespace {

namespace fs = std::filesystem;

bool is_present(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

[[noreturn]] void fail_in(const fs::path& path, const Error& error) {
  throw Error(fmt::format("{}: {}", path.string(), error.what()));
}

struct Argument {
  std::optional<std::size_t> input;
  fs::path path;
};

/// Names and paths may both hold '=' and ':', so the model's names and the file system decide where to split.
Argument parse_argument(const std::string& text, const std::vector<Port>& inputs) {
  if (is_present(text)) return {std::nullopt, text};
  Argument argument{std::nullopt, text};
  for (std::size_t input = 0; input < inputs.size(); ++input) {
    for (const std::string& name : inputs[input].names) {
      if (!text.starts_with(name + '=') && !text.starts_with(name + ':')) continue;
      const std::string path = text.substr(name.size() + 1);
      if (path.size() < argument.path.native().size()) argument = {input, path};
    }
  }
  const std::size_t separator = text.find_first_of(text.find('=') == std::string::npos ? ':' : '=');
  if (!is_present(argument.path) && separator != std::string::npos && is_present(text.substr(separator + 1))) {
    return {find_input(inputs, text.substr(0, separator)), text.substr(separator + 1)};
  }
  return argument;
}

/// The file itself, or a folder's arrays and pictures by name.
std::vector<fs::path> files_at(const fs::path& path) {
  std::error_code error;
  if (!fs::is_directory(path, error)) return {path};
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(path, error)) {
    const std::string suffix = extension_of(entry.path());
    const bool known =
        suffix == ".npy" || suffix == ".npz" || suffix == ".png" || suffix == ".jpg" || suffix == ".jpeg";
    if (known && !entry.path().filename().native().starts_with('.')) files.push_back(entry.path());
  }
  if (error) throw Error(fmt::format("{}: cannot read the folder: {}", path.string(), error.message()));
  if (files.empty()) throw Error(path.string() + ": the folder has no .npy, .npz, .png, .jpg or .jpeg file");
  std::ranges::sort(files);
  return files;
}

void check_array(const Port& port, ElementType type, const Shape& shape) {
  // NumPy has no bf16 of its own.
  const bool type_fits = type == port.type || (port.type == bf16 && type == f32);
  if (!type_fits || !compatible(port.shape, to_partial(shape))) {
    throw Error(fmt::format("input '{}' takes {} {}, but the array is {} {}", port.name(), to_string(port.type),
                            to_string(port.shape), to_string(type), to_string(shape)));
  }
}

}  // namespace

std::vector<Option> input_options(InputOptions& target) {
  const Option files{{"-i", "--input", "--paths_to_input"},
                     "[NAME=]PATH...",
                     "An .npz keyed by input name, an .npy, a PNG or JPEG picture, or a folder of those",
                     into(target.arguments),
                     Arity::list};
  return concatenated({{files}, picture_options(target.pictures)});
}

std::string describe(const std::vector<Port>& ports) {
  std::string text;
  for (const Port& port : ports) {
    text +=
        fmt::format("{}'{}' {} {}", text.empty() ? "" : ", ", port.name(), to_string(port.type), to_string(port.shape));
  }
  return ports.empty() ? "nothing" : text;
}

std::size_t find_input(const std::vector<Port>& inputs, const std::string& name) {
  for (std::size_t input = 0; input < inputs.size(); ++input) {
    if (std::ranges::count(inputs[input].names, name) > 0) return input;
  }
  throw Error(fmt::format("the model has no input '{}'; it takes {}", name, describe(inputs)));
}

InputFiles::InputFiles(const InputOptions& options, std::vector<Port> inputs)
    : inputs_(std::move(inputs)), pictures_(options.pictures), sources_(inputs_.size()) {
  std::vector<Source> unnamed;
  for (const std::string& text : options.arguments) {
    const Argument argument = parse_argument(text, inputs_);
    for (const fs::path& path : files_at(argument.path)) {
      const Tensor file = map_file(path);
      try {
        const Format format = format_of(file);
        if (format == Format::npz) {
          add_archive(path, file, argument.input);
        } else {
          const bool is_placed = argument.input || inputs_.size() == 1;
          (is_placed ? sources_[argument.input.value_or(0)] : unnamed).push_back({path, format});
        }
      } catch (const Error& error) {
        fail_in(path, error);
      }
    }
  }
  std::vector<std::size_t> uncovered;
  for (std::size_t input = 0; input < inputs_.size(); ++input) {
    if (!covers(input)) uncovered.push_back(input);
  }
  for (const Source& source : unnamed) sources_[unnamed_input(source, uncovered)].push_back(source);
  check_sources();
}

InputFiles::Format InputFiles::format_of(const Tensor& file) {
  const std::string_view bytes = as_text(file);
  if (bytes.starts_with(npy_magic)) return Format::npy;
  if (bytes.starts_with("PK")) return Format::npz;
  if (bytes.starts_with(png_magic) || bytes.starts_with(jpeg_magic)) return Format::picture;
  throw Error(bytes.empty() ? "the file is empty" : "this is not an .npy, .npz, PNG or JPEG file");
}

void InputFiles::add_archive(const fs::path& path, const Tensor& file, std::optional<std::size_t> input) {
  const std::vector<std::string> names = NpzReader(file).names();
  if (input && names.size() != 1) {
    throw Error(fmt::format("the archive has {} arrays, so it cannot stand for one input", names.size()));
  }
  std::vector<bool> given(inputs_.size());
  for (std::size_t entry = 0; entry < names.size(); ++entry) {
    const std::size_t target = input ? *input : find_input(inputs_, names[entry]);
    if (given[target]) throw Error(fmt::format("the archive has two arrays for input '{}'", inputs_[target].name()));
    given[target] = true;
    sources_[target].push_back({path, Format::npz, entry});
  }
}

std::size_t InputFiles::unnamed_input(const Source& source, const std::vector<std::size_t>& uncovered) const {
  std::vector<std::size_t> candidates = uncovered;
  if (source.format == Format::picture && candidates.size() > 1) {
    std::erase_if(candidates, [this](std::size_t input) { return !takes_pictures(inputs_[input]); });
  }
  if (candidates.size() == 1) return candidates.front();
  throw Error(fmt::format("{0}: say which input this is for, as NAME={0}; the model takes {1}", source.path.string(),
                          describe(inputs_)));
}

void InputFiles::check_sources() {
  bool has_picture = false;
  for (std::size_t input = 0; input < inputs_.size(); ++input) {
    const std::size_t count = sources_[input].size();
    if (count > 1 && run_count_ > 1 && count != run_count_) {
      throw Error(fmt::format("input '{}' has {} files where another has {}; give each input one, or as many",
                              inputs_[input].name(), count, run_count_));
    }
    run_count_ = std::max(run_count_, count);
    has_picture |= std::ranges::count(sources_[input], Format::picture, &Source::format) > 0;
  }
  if (pictures_.any() && !has_picture) {
    throw Error("--mean, --scale and --reverse-channels apply to pictures, and no input is one");
  }
}

std::string InputFiles::run_name(std::size_t run) const {
  for (const std::vector<Source>& sources : sources_) {
    if (sources.size() == run_count_) return sources[run].path;
  }
  return {};
}

std::vector<fs::path> InputFiles::paths() const {
  std::vector<fs::path> paths;
  for (const std::vector<Source>& sources : sources_) {
    for (const Source& source : sources) paths.push_back(source.path);
  }
  return paths;
}

Tensor InputFiles::load(std::size_t run, std::size_t input, const Port& port) const {
  const Source& source = sources_[input][run % sources_[input].size()];
  const Tensor file = map_file(source.path);
  const auto check = [&port](ElementType type, const Shape& shape) { check_array(port, type, shape); };
  try {
    if (source.format == Format::npy) return read_npy(file, check).converted(port.type);
    if (source.format == Format::npz) return NpzReader(file).read(source.entry, check).converted(port.type);
    if (pictures_.frame_is_nv12) throw Error("a picture cannot be given as NV12; give an .npy file");
    if (!takes_pictures(port)) {
      throw Error(
          fmt::format("a picture needs 3 or 4 dimensions with 1 or 3 channels first or last, but the input is {}",
                      describe({port})));
    }
    return picture_to_input(decode_picture(file), port, pictures_);
  } catch (const Error& error) {
    fail_in(source.path, error);
  }
}

}  // namespace tercet::apps

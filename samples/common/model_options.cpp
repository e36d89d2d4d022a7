#include "samples/common/model_options.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "samples/common/progress.hpp"
#include "samples/common/text.hpp"
#include "tercet/error.hpp"
#include "tercet/files.hpp"

namespace tercet::apps {
namespace {

/// The names of an ONNX model's external data files. In protobuf's encoding each follows the key "location", the
/// tag of field 2 and a length, of two bytes from 128 on.
std::vector<std::string> external_data_names(std::string_view model) {
  constexpr std::string_view key = "\x08location\x12";
  std::vector<std::string> names;
  for (std::size_t found = model.find(key); found != std::string_view::npos; found = model.find(key)) {
    model.remove_prefix(found + key.size());
    if (model.size() < 2) break;
    const std::size_t low = static_cast<unsigned char>(model[0]);
    const std::size_t high = static_cast<unsigned char>(model[1]);
    const std::string_view name = low < 128 ? model.substr(1, low) : model.substr(2, low - 128 + high * 128);
    if (names.empty() || names.back() != name) names.emplace_back(name);
  }
  return names;
}

bool starts_like_xml(std::string_view text) {
  using namespace std::string_view_literals;
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n\0\xEF\xBB\xBF\xFE\xFF"sv), text.size()));
  return text.starts_with('<') && !text.starts_with("<Nnet") && !text.starts_with("<TransitionModel>");
}

/// The files that could be found as the other half of a model, or as a SavedModel's variables.
void add_partners(const std::filesystem::path& model, std::vector<std::filesystem::path>& files) {
  static constexpr std::string_view endings[] = {".prototxt", ".caffemodel", ".cfg", ".weights", "-symbol.json",
                                                 ".params",   ".h5",         ".pb",  ".pbtxt"};
  const std::filesystem::path folder = is_directory(model) ? model : absolute(model).parent_path();
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator(folder, absent)) {
    const std::string name = lower_case(entry.path().filename());
    if (std::ranges::any_of(endings, [&](auto ending) { return name.ends_with(ending); })) files.push_back(entry);
  }
  for (const auto& entry : std::filesystem::directory_iterator(folder / "variables", absent)) files.push_back(entry);
}

}  // namespace

bool ModelOptions::changes_the_model() const {
  return !weights.empty() || !read.inputs.empty() || !read.outputs.empty() || read.random_weights ||
         read.frame_subsampling != 1 || batch != 0 || preprocessing;
}

Model read_model(const Core& core, const ModelOptions& options) {
  const Progress progress("Reading");
  ReadOptions read = options.read;
  const auto for_all = read.inputs.extract("");
  Model model = core.read_model(options.path, options.weights, read);
  if (for_all) {
    for (const Port& input : model.inputs()) read.inputs.emplace(input.name(), for_all.mapped());
    model.reshape(read.inputs);
  }
  if (options.batch > 0) model.set_batch(options.batch);
  return options.preprocessing ? preprocess(model, *options.preprocessing) : model;
}

std::vector<std::filesystem::path> model_files(const ModelOptions& options) {
  std::vector<std::filesystem::path> files{options.path, options.weights};
  add_partners(options.path, files);
  if (is_directory(options.path)) return files;
  const Tensor file = map_file(options.path);
  if (starts_like_xml(as_text(file))) files.push_back(std::filesystem::path(options.path).replace_extension(".bin"));
  for (const std::string& name : external_data_names(as_text(file))) files.push_back(options.path.parent_path() / name);
  return files;
}

std::vector<NamedShapes> parse_named_shapes(std::string_view text) {
  std::vector<NamedShapes> result;
  std::string_view rest = trimmed(text);
  do {
    const std::size_t open = rest.find('[');
    const std::size_t close = rest.find(']', open);
    if (close == std::string_view::npos) throw Error(fmt::format("'{}' is not of the form NAME[1,3,?,?]", text));
    std::string_view name = trimmed(rest.substr(0, open));
    if (name.starts_with(',')) name = trimmed(name.substr(1));
    if (result.empty() || !name.empty()) result.push_back({std::string(name), {}});
    result.back().shapes.push_back(parse_shape(rest.substr(open, close + 1 - open)));
    rest.remove_prefix(close + 1);
  } while (!rest.empty());
  return result;
}

Setter into(InputShapes& target) {
  return [&target](const std::string& text) {
    for (const auto& [name, shapes] : parse_named_shapes(text)) {
      if (shapes.size() > 1 || !target.emplace(name, shapes.front()).second) {
        throw Error(fmt::format("'{}' gives an input a second shape", text));
      }
    }
  };
}

std::vector<Option> source_options(ModelOptions& target) {
  return {{{"--weights"}, "FILE", "The model's weights, if not found beside it", into(target.weights)},
          {{"--random-weights"},
           "",
           "Makes up the weights of a bare definition, to time it",
           into(target.read.random_weights),
           Arity::flag},
          {{"--frame-subsampling"},
           "N",
           "For Kaldi: an output for every Nth frame",
           into(target.read.frame_subsampling, 1, 1000)}};
}

}  // namespace tercet::apps

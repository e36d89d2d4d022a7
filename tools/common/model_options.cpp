#include "tools/common/model_options.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tercet/error.hpp"
#include "tools/common/progress.hpp"
#include "tools/common/text.hpp"

namespace tercet::apps {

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

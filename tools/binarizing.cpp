#include "tools/binarizing.hpp"

#include <fmt/format.h>

#include "tercet/binarize.hpp"
#include "tools/common/progress.hpp"
#include "tools/common/tensor_values.hpp"
#include "tools/common/terminal.hpp"

namespace tercet::apps {
namespace {

SampleInputs random_sample(const std::vector<Port>& inputs) {
  std::minstd_rand random;
  SampleInputs sample;
  for (const Port& input : inputs) sample[input.name()] = random_tensor(input, random, "--samples");
  return sample;
}

Binarized binarize_with_progress(const Model& model, const BinarizeOptions& options) {
  const Progress progress("Binarising");
  return binarize(model, options);
}

}  // namespace

Model binarize_and_report(const Model& model, const ConvertOptions& options) {
  const CompileFlags flags{.hint = {}, .precision = {}, .rest = {}, .samples = options.samples};
  BinarizeOptions settings{options.keep_float, flags.load_samples({.pictures = options.pictures}, model.inputs())};
  const std::string inputs =
      settings.samples.empty()
          ? "on seeded random inputs, which say little; give real ones with --samples"
          : fmt::format("in the worst of the samples, of which there are {}", settings.samples.size());
  if (settings.samples.empty()) settings.samples = {random_sample(model.inputs())};
  const Binarized result = binarize_with_progress(model, settings);

  Table layers({"layer", "op", ">weights' error", "stays in float because"});
  for (const BinarizedLayer& layer : result.layers) {
    layers.add(
        {layer.name, layer.op, layer.weight_error ? fmt::format("{:.3f}", *layer.weight_error) : "-", layer.reason});
  }
  Table outputs({"output", ">error"});
  for (std::size_t port = 0; port < model.outputs().size(); ++port) {
    outputs.add({model.outputs()[port].name(), fmt::format("{:.3g}", result.output_errors[port])});
  }
  print(fmt::format("{}\n{}Errors are relative L2 distances from the float model. The outputs' are {}.\n\n",
                    layers.text(), outputs.text(), inputs));
  return result.model;
}

}  // namespace tercet::apps

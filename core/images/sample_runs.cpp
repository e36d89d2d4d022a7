#include "core/images/sample_runs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/runtime/placement.hpp"
#include "core/runtime/program.hpp"
#include "tercet/compiled_model.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/relative_error.hpp"

namespace tercet {
namespace {

void set_inputs(InferRequest& request, const std::vector<Port>& inputs, const SampleInputs& sample) {
  for (std::size_t input = 0; input < inputs.size(); ++input) {
    const auto name =
        std::ranges::find_if(inputs[input].names, [&](const auto& each) { return sample.contains(each); });
    if (name == inputs[input].names.end()) fail("it lacks the input '{}'", inputs[input].name());
    request.set_input(input, sample.at(*name));
  }
  if (sample.size() > inputs.size()) fail("it has {} tensors, and the model takes {}", sample.size(), inputs.size());
}

}  // namespace

std::vector<Tensor> outputs_for(const CompiledModel& compiled, std::span<const SampleInputs> samples) {
  InferRequest request = compiled.create_infer_request();
  std::vector<Tensor> outputs;
  for (std::size_t sample = 0; sample < samples.size(); ++sample) {
    try {
      request.reset_state();
      set_inputs(request, compiled.inputs(), samples[sample]);
      request.infer();
    } catch (...) {
      rethrow_with_context(fmt::format("sample {}", sample + 1));
    }
    for (std::size_t port = 0; port < compiled.outputs().size(); ++port)
      outputs.push_back(request.output(port).clone());
  }
  return outputs;
}

std::vector<double> worst_errors(const std::vector<Tensor>& got, const std::vector<Tensor>& expected,
                                 std::size_t ports) {
  std::vector<double> worst(ports);
  for (std::size_t index = 0; index < got.size(); ++index) {
    const double error = relative_error(got[index], expected[index]);
    worst[index % ports] =
        std::max(worst[index % ports], std::isnan(error) ? std::numeric_limits<double>::infinity() : error);
  }
  return worst;
}

SampleRuns::SampleRuns(const Model& model, std::span<const SampleInputs> samples, const Target& reference)
    : model_(model), samples_(samples), expected_(outputs_on(reference)) {}

double SampleRuns::error_on(const Target& target) const {
  return std::ranges::max(worst_errors(outputs_on(target), expected_, model_.outputs().size()));
}

std::vector<Tensor> SampleRuns::outputs_on(const Target& target) const {
  const CompiledModel compiled(
      std::make_shared<Program>(Interface::of(model_), prepare_graph(model_.graph(), target), target, keep_nothing));
  return outputs_for(compiled, samples_);
}

}  // namespace tercet

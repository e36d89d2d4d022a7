#pragma once

#include "core/runtime/target.hpp"
#include "tercet/compiled_model.hpp"
#include "tercet/model.hpp"

namespace tercet {

/// All outputs of one sample after another. Throws, naming the sample, if one does not fit the model.
std::vector<Tensor> outputs_for(const CompiledModel& compiled, std::span<const SampleInputs> samples);

/// For each of so many ports, the largest relative L2 distance between two such lists.
std::vector<double> worst_errors(const std::vector<Tensor>& got, const std::vector<Tensor>& expected,
                                 std::size_t ports);

/// A model's outputs for sample inputs in f32, to hold other targets' against.
class SampleRuns {
 public:
  /// Throws, naming the sample, if one does not fit the model. The model and the samples must outlive this.
  SampleRuns(const Model& model, std::span<const SampleInputs> samples, const Target& reference);

  /// The largest relative L2 distance of any output for any sample. Throws if the target cannot run them.
  double error_on(const Target& target) const;

 private:
  std::vector<Tensor> outputs_on(const Target& target) const;

  const Model& model_;
  std::span<const SampleInputs> samples_;
  std::vector<Tensor> expected_;
};

}  // namespace tercet

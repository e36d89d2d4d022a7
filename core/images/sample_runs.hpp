#pragma once

#include "core/runtime/target.hpp"
#include "tercet/model.hpp"

namespace tercet {

/// A model's outputs for sample inputs in f32, to hold other targets' against.
class SampleRuns {
 public:
  /// Throws, naming the sample, if one does not fit the model. The model and the samples must outlive this.
  SampleRuns(const Model& model, std::span<const SampleInputs> samples, const Target& reference);

  /// The largest relative L2 distance of any output for any sample. Throws if the target cannot run them.
  double error_on(const Target& target) const;

 private:
  /// All outputs of one sample after another.
  std::vector<Tensor> outputs_on(const Target& target) const;

  const Model& model_;
  std::span<const SampleInputs> samples_;
  std::vector<Tensor> expected_;
};

}  // namespace tercet

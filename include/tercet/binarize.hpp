#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tercet/model.hpp"

namespace tercet {

struct BinarizeOptions {
  /// Layers that keep their weights, by the source model's names.
  std::vector<std::string> keep_float{};
  /// Typical inputs, for `Binarized::output_errors`.
  std::vector<SampleInputs> samples{};
};

/// A convolution, a transposed convolution or a dense layer.
struct BinarizedLayer {
  std::string name;
  std::string op;
  /// The relative L2 distance of its new weights from the old. Empty if it keeps them.
  std::optional<double> weight_error{};
  /// Why it keeps them.
  std::string reason{};
};

struct Binarized {
  Model model;
  std::vector<BinarizedLayer> layers;
  /// For each output, its relative L2 distance from the float model's, in the worst sample. Empty with no samples.
  std::vector<double> output_errors;
};

/// Optimises the model, and makes each filter its mean size times its signs, as the FPGA's binary image needs. A model
/// that was not trained for this loses most of its accuracy. Throws if no layer is left to binarise.
Binarized binarize(const Model& model, const BinarizeOptions& options = {});

}  // namespace tercet

#include "tercet/binarize.hpp"

#include <algorithm>

#include "core/images/sample_runs.hpp"
#include "core/passes/binary_weights.hpp"
#include "core/passes/passes.hpp"
#include "tercet/core.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet {

Binarized binarize(const Model& model, const BinarizeOptions& options) {
  try {
    std::vector<BinarizedLayer> layers;
    // The last passes drop the float weights.
    Model binary(optimize(passes::binarize_weights(optimize(widen_to_f32(model.graph())), options.keep_float, layers)),
                 model.source());
    if (std::ranges::none_of(layers, [](const BinarizedLayer& layer) { return layer.reason.empty(); })) {
      fail("no convolution or dense layer with constant float weights is left to binarise");
    }
    std::vector<double> errors;
    if (!options.samples.empty()) {
      const Core core;
      const std::vector<Tensor> expected = outputs_for(core.compile_model(model), options.samples);
      errors = worst_errors(outputs_for(core.compile_model(binary), options.samples), expected, model.outputs().size());
    }
    return {std::move(binary), std::move(layers), std::move(errors)};
  } catch (...) {
    rethrow_with_context(model.source());
  }
}

}  // namespace tercet

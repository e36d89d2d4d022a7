#pragma once

#include "tools/commands.hpp"

namespace tercet::apps {

/// The model with binary weights. Prints what that costs each layer's weights and each output.
Model binarize_and_report(const Model& model, const ConvertOptions& options);

}  // namespace tercet::apps

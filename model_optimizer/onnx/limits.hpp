#pragma once

#include "model_optimizer/onnx/source_model.hpp"

namespace tercet::onnx {

inline constexpr std::size_t max_function_nesting = 100;

/// Throws if the model or a function has an opset that is not supported, or if inlining the functions and branches
/// would nest too deep or make too many layers. It takes no longer for a model that would be vast.
void check_model_limits(const SourceModel& model);

}  // namespace tercet::onnx

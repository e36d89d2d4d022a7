#pragma once

#include "model_optimizer/keras/layer.hpp"

namespace tercet::keras {

/// By a convolution's settings, for an input with so many spatial axes.
Sliding sliding_of(const Call& call, std::size_t count);
/// The layer's `kernel_size`, followed by the two numbers.
Shape kernel_shape(const Call& call, std::size_t count, std::int64_t inputs, std::int64_t results);
/// `method` is Keras's name for it. Throws if the call also asks to filter, crop or pad.
Value resized(const Call& call, Value x, Value sizes, const std::string& method);

}  // namespace tercet::keras

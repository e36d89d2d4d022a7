#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <initializer_list>

#include "tercet/plugin/tensor_info.hpp"

namespace tercet::test {

template <class T = float>
Tensor tensor(Shape shape, std::initializer_list<std::type_identity_t<T>> elements) {
  return Tensor::copy_of(element_type_of<T>(), {std::ssize(elements)}, elements.begin()).reshaped(std::move(shape));
}

/// Uniform in [low, high), converted to `type`. The same seed gives the same elements.
Tensor random_tensor(Shape shape, unsigned seed, double low = -1, double high = 1, ElementType type = f32);

/// Same type and shape; integers equal; floats within a relative L2 error, with NaNs and infinities in the same places.
testing::AssertionResult close(const Tensor& got, const Tensor& expected, double tolerance = 1e-5);

/// Whether `action` throws an `Error` whose message has every one of `parts`.
testing::AssertionResult fails_with(const std::function<void()>& action, std::initializer_list<std::string_view> parts);

}  // namespace tercet::test

#pragma once

#include "tercet/tensor.hpp"

namespace tercet {

/// The L2 norm of the difference over that of `expected`; infinite if the shapes differ.
double relative_error(const Tensor& got, const Tensor& expected);

}  // namespace tercet

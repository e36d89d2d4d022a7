#pragma once

#include <string_view>

#include "tercet/tensor.hpp"

namespace tercet {

/// Throws that `file` is not `expected`, such as "an ONNX model", and says what it is if its first bytes tell.
[[noreturn]] void fail_as_foreign(const Tensor& file, std::string_view expected);

}  // namespace tercet

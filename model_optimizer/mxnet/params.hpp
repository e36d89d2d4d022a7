#pragma once

#include <string>
#include <unordered_map>

#include "tercet/tensor.hpp"

namespace tercet::mxnet {

/// By name, without "arg:" or "aux:".
using Params = std::unordered_map<std::string, Tensor>;

Params parse_params(const Tensor& file);

/// By MXNet's number for it, or by NumPy's name.
ElementType element_type(std::string_view spelling);

}  // namespace tercet::mxnet

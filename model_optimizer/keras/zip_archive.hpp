#pragma once

#include <string>

#include "tercet/tensor.hpp"

namespace tercet::keras {

/// One file of a zip archive in memory, or null if there is none of that name. Throws if the archive is damaged.
Tensor unzip(const Tensor& archive, const std::string& name);

}  // namespace tercet::keras

#pragma once

#include <span>

#include "tercet/element_type.hpp"

namespace tercet {

/// As `Float16` converts one element, with the processor's own instructions where it has them. The sizes are equal.
void convert_all(std::span<const Float16> from, std::span<float> to);
void convert_all(std::span<const float> from, std::span<Float16> to);

}  // namespace tercet

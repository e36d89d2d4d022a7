#pragma once

#include "tercet/plugin/layer_builder.hpp"

namespace tercet {

/// NumPy's einsum, as transpositions, sums and matrix products. The operands are contracted from left to right.
Value einsum(const LayerBuilder& build, std::string_view equation, const std::vector<Value>& operands);

}  // namespace tercet

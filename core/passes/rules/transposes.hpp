#pragma once

#include "tercet/plugin/builder.hpp"

namespace tercet::passes {

/// A constant that broadcasts against data, as it must be once that data is transposed.
Value transposed_constant(const Builder& build, Value constant, const Ints& order);

}  // namespace tercet::passes

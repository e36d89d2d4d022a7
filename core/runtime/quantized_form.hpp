#pragma once

#include "core/runtime/target.hpp"

namespace tercet {

/// A quantised graph in the form that suits the target's devices. Any other graph is given back as it is.
Graph with_quantization_for(const Target& target, Graph graph);

}  // namespace tercet

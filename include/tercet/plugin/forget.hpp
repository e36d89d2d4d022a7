#pragma once

#include "tercet/plugin/graph.hpp"

namespace tercet {

/// For a constant of the graph given to `Device::compile`, once the device has all that it wants of it: lets go of
/// the elements, which are then freed unless another tensor holds them. So weights need not be there twice.
/// The constant keeps its type and shape, but reading its elements through the graph is a segmentation fault.
void forget_constant(Value constant);

/// The same for all constants of a graph that has been copied, but not for those in its bodies.
void forget_constants(const Graph& graph);

}  // namespace tercet

#pragma once

#include "core/runtime/partition.hpp"
#include "tercet/plugin/device.hpp"

namespace tercet {

/// The graph as devices are given it: optimised, with f32 arithmetic, and cut where sizes depend on data.
Partition prepare_graph(const Graph& graph, const CompileOptions& options);

/// Where each layer would run. What core computes itself, as it does shape arithmetic, is on "REFERENCE".
std::vector<LayerPlacement> place_layers(const Partition& partition, const Device& device);

}  // namespace tercet

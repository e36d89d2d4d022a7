#pragma once

#include "plugins/cpu/layer.hpp"
#include "plugins/cpu/packer.hpp"
#include "tercet/options.hpp"

namespace tercet::cpu {

/// Picks a kernel for each node, fuses elementwise chains into them, and packs the weights.
Network compile_network(const Graph& graph, const CompileOptions& options, Store& store);

}  // namespace tercet::cpu

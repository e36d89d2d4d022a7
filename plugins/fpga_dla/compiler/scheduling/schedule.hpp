#pragma once

#include "plugins/fpga_dla/compiler/sweep.hpp"
#include "plugins/fpga_dla/compiler/weights.hpp"

namespace tercet::fpga {

/// Throws if the program and its data are larger than the device's memory.
Program schedule(const Architecture& architecture, const LoweredGraph& graph, WeightPacker& packer);

}  // namespace tercet::fpga

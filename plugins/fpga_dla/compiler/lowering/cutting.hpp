#pragma once

#include "plugins/fpga_dla/compiler/sweep.hpp"

// Cuts a sweep into several. It has no bias yet, and uses no crossbar block, unless it fits as it is.
namespace tercet::fpga {

/// Runs of output blocks, each of which reads only the input blocks that its groups lie in.
std::vector<Sweep> cut_groups(const Architecture& architecture, Sweep sweep);

/// Sweeps that each fit the architecture, also with an operand, and whose results add up to this one's.
std::vector<Sweep> cut_sums(const Architecture& architecture, Sweep sweep);

}  // namespace tercet::fpga

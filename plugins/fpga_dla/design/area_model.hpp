#pragma once

#include "plugins/fpga_dla/images/resources.hpp"
#include "plugins/fpga_dla/isa/architecture.hpp"

namespace tercet::fpga {

/// What `./run resources` would count, worked out from the design's structure in microseconds.
Resources modelled_resources(const Architecture& architecture, Family family);

/// The size of one block RAM.
double block_ram_kilobytes(Family family);

}  // namespace tercet::fpga

#pragma once

#include "plugins/fpga_dla/isa/architecture.hpp"
#include "plugins/fpga_dla/verilated/pins.hpp"

namespace tercet::fpga {

/// Loads the image's model for good, from $XDG_CACHE_HOME/tercet/rtl or ~/.cache/tercet/rtl. If it is missing or
/// damaged, one process builds it while the others wait.
const Bridge& verilated_model(const Architecture& architecture);

}  // namespace tercet::fpga

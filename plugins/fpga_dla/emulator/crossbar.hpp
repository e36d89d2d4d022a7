#pragma once

#include "plugins/fpga_dla/emulator/on_chip.hpp"
#include "plugins/fpga_dla/emulator/slab.hpp"

namespace tercet::fpga {

/// Passes the slab through the stages before Pool, in place, on the threads of the current TBB arena.
/// True if a result overflowed.
bool run_crossbar(const OnChip& chip, const Compute& compute, const Slab& slab);

}  // namespace tercet::fpga

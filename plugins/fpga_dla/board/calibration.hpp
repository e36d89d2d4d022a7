#pragma once

#include "plugins/fpga_dla/board/board_link.hpp"

namespace tercet::fpga {

/// Finds when each byte lane of the DRAM must be sampled, and sets the middle of its widest window. It overwrites the
/// start of memory. Throws if a lane never reads rightly.
void calibrate_memory(BoardLink& link);

}  // namespace tercet::fpga

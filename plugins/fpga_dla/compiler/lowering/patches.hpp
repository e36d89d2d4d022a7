#pragma once

#include "plugins/fpga_dla/compiler/lowering/sweep_builder.hpp"

namespace tercet::fpga {

/// Makes an ungrouped convolution read a graph input that has too few channels to fill a word. The host puts a patch
/// of pixels at each position, of whichever size takes the fewest cycles. `sweep` has its axes, kernel and output.
/// False, with nothing changed, if no patch fits the architecture.
bool try_read_patches(SweepBuilder& builder, std::size_t port, const Extent& input, Sweep& sweep);

}  // namespace tercet::fpga

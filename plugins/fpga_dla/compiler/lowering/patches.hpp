#pragma once

#include "plugins/fpga_dla/compiler/lowering/sweep_builder.hpp"

namespace tercet::fpga {

/// A number to add to each channel of a graph input, and the pass that does so.
struct Shift {
  Reals by_channel;
  std::size_t pass = 0;
};

/// Shifts x, which the host wrote in this layout. Lanes outside the input are padding, and stay zero.
FeatureMap shifted(SweepBuilder& builder, const FeatureMap& x, const Layout& layout, const Shift& shift);

/// Makes an ungrouped convolution read a graph input that has too few channels to fill a word. The host puts a patch
/// of pixels at each position, of whichever size takes the fewest cycles. `sweep` has its axes, kernel and output.
/// False, with nothing changed, if no patch fits the architecture.
bool try_read_patches(SweepBuilder& builder, std::size_t port, const Extent& input, const std::optional<Shift>& shift,
                      Sweep& sweep);

}  // namespace tercet::fpga

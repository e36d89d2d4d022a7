#pragma once

#include "plugins/cpu/chain.hpp"
#include "plugins/cpu/simd/taps.hpp"
#include "tercet/plugin/window.hpp"

namespace tercet::cpu {

/// What a window gives for each channel.
struct WindowFunction {
  Combine combine;
  /// Divides a sum by the number of taps inside the input, or with `count_pads` inside the input and its pads.
  bool average = false;
  bool count_pads = false;
  /// For `Combine::filter`, as [tap][channel].
  std::optional<Address> weights{};
  /// Gives a MaxPool's second output too, in i64 and counted from an `axis` of at most 2.
  bool indices = false;
};

/// Adds the step of a pool or a depthwise convolution with any window, on 1 to 3 spatial axes.
void plan_sliding_window(Planner& planner, std::string_view kernel, const WindowFunction& function, Index macs = 0);

/// All of a `RowKernel` but `run`, for a window over channels-last `x`; a row is a line of the output.
/// `tap_cycles` is what one tap costs on a vector of channels.
RowKernel describe_lines(const View& x, const Window& window, const Destination& out, double tap_cycles = 0.6);

/// Where the first and the last line of the image `x` start that these lines of the output read.
std::pair<Index, Index> lines_read(const View& x, const Window& window, Span rows);

/// The layer's first input, with its channels innermost.
View channels_last_input(Planner& planner);

}  // namespace tercet::cpu

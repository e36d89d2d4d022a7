#pragma once

#include "tercet/plugin/op.hpp"

namespace tercet {

/// The taps of one output position on one axis.
struct TapRange {
  /// Those inside the input.
  std::int64_t first = 0;
  std::int64_t end = 1;
  /// The number inside the input and its pads.
  std::int64_t padded = 1;

  bool operator==(const TapRange&) const = default;
};

/// How a convolution or a pool moves over its input, with one entry for each spatial axis.
/// Tap k of output o reads input `o * stride + k * dilation - pad_begin`. In a transposed convolution, tap k of
/// input i adds to output `i * stride + k * dilation - pad_begin`, and pads may be negative.
struct Window {
  Ints kernel;
  Ints strides;
  Ints dilations;
  /// With `auto_pad` resolved. A pool that rounds up may reach past `pads_end`; an average never counts that part.
  Ints pads_begin;
  Ints pads_end;
  Shape input;
  Shape output;

  /// Not for a transposed convolution.
  TapRange taps_at(std::size_t axis, std::int64_t position) const;
};

/// The window of a convolution, transposed convolution or pool whose operands have static shapes.
Window resolve_window(const Op& op, const Operands& operands);

}  // namespace tercet

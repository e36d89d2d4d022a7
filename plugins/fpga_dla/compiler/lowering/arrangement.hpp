#pragma once

#include "plugins/fpga_dla/compiler/lowering/sweep_builder.hpp"

// Transposes and reshapes only rename elements. Data moves when a layer needs other elements in its lanes.
namespace tercet::fpga {

/// A coordinate below `size`, each step of which is `weight` elements further in an image's row-major order.
struct Digit {
  std::int64_t size = 1;
  std::int64_t weight = 1;

  bool operator==(const Digit&) const = default;
};
/// Outermost first.
using Digits = std::vector<Digit>;

/// Which elements of an image a tensor on the overlay holds where: the digits of its channel, and of its position.
struct Arrangement {
  FeatureMap map;
  Digits channels;
  Digits positions;

  /// x's elements in its own order.
  static Arrangement of(FeatureMap x);
  std::int64_t elements() const { return map.channels * map.view.height * map.view.width; }
};

/// The same data as a tensor of this shape with its axes in this order. Nothing if a digit would straddle two axes
/// unevenly, which those of the shape's own extent never do.
std::optional<Arrangement> transposed(Arrangement x, const Shape& shape, const Ints& order);

/// x with exactly `channel` along its lanes. It needs the permute block, unless its channels are a part of that digit.
Arrangement with_channels(SweepBuilder& builder, Arrangement x, Digit channel, bool sorts_positions);

/// The elements of all the pieces, one after another, in this extent.
FeatureMap gathered(SweepBuilder& builder, const std::vector<Arrangement>& pieces, const Extent& extent);

}  // namespace tercet::fpga

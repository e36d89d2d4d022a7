#pragma once

#include "plugins/fpga_dla/compiler/lowering/sweep_builder.hpp"

namespace tercet::fpga {

/// x, compacted if half its lanes are holes: the next layer would have weights for each.
FeatureMap with_few_holes(SweepBuilder& builder, const FeatureMap& x);

/// The channels of the parts, one after another.
FeatureMap joined(SweepBuilder& builder, const std::vector<FeatureMap>& parts, const Extent& extent);

/// x's elements, in row-major order, in another extent with as many images.
FeatureMap reshaped(SweepBuilder& builder, const FeatureMap& x, const Extent& extent);

/// Row i of the result is row `rows[i]` of x, and likewise the columns. Where either is -1, it is `fill`.
FeatureMap resampled(SweepBuilder& builder, const FeatureMap& x, const Ints& rows, const Ints& columns,
                     double fill = 0);

}  // namespace tercet::fpga

#pragma once

#include "plugins/fpga_dla/compiler/lowering/sweep_builder.hpp"

namespace tercet::fpga {

/// x's elements, in row-major order, in another extent with as many images.
FeatureMap reshaped(SweepBuilder& builder, const FeatureMap& x, const Extent& extent);

/// Row i of the result is row `rows[i]` of x, and likewise the columns. Where either is -1, it is `fill`.
FeatureMap resampled(SweepBuilder& builder, const FeatureMap& x, const Ints& rows, const Ints& columns,
                     double fill = 0);

}  // namespace tercet::fpga

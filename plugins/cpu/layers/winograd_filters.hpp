#pragma once

#include "plugins/cpu/layers/packed_weights.hpp"
#include "plugins/cpu/layers/winograd_cost.hpp"

namespace tercet::cpu {

/// The transform would make NaNs of an infinite weight.
bool has_finite_weights(const ConvolutionFacts& facts, const Compilation& compilation);

/// One matrix for each group, whose blocks are the planes of the transform; or raw filters, in panels of one vector.
PackedWeights pack_winograd_filters(const WinogradForm& form, const ConvolutionFacts& facts,
                                    const Compilation& compilation);

}  // namespace tercet::cpu

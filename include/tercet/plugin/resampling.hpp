#pragma once

#include "tercet/plugin/op.hpp"

namespace tercet {

/// One axis of an Interpolate. Output o is the sum over t < taps of
/// `weights[o * taps + t] * input[sources[o * taps + t]]`. Nearest has one tap, of weight 1.
struct ResampledAxis {
  std::int64_t axis = 0;
  std::int64_t taps = 1;
  Ints sources;
  std::vector<float> weights;
};

/// The axes that an Interpolate changes, in rising order; it is the same as resampling them one after another.
/// The operands have a static shape and known scales or sizes.
std::vector<ResampledAxis> resolve_resampling(const Operands& operands);

}  // namespace tercet

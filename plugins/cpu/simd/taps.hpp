#pragma once

#include "plugins/cpu/simd/finish.hpp"

// Kernels that combine a few places of the input, channel by channel: pools, reductions, resampling, and depthwise
// convolutions of unusual sizes.
namespace tercet::cpu {

enum class Combine : std::uint8_t {
  sum,
  maximum,
  minimum,
  /// Tap t is multiplied by `weights[t]`.
  weighted_sum,
  /// Channel c of tap t is multiplied by `weights[weight_offsets[t] + c]`.
  filter
};

/// Channel c of output pixel p is `scale` times the combination over t of `x[p * x_step + offsets[t] + c]`.
struct Taps {
  Combine combine;
  const float* x;
  Index x_step;
  const Index* offsets;
  Index count;
  float* out;
  Index out_step;
  Index pixels;
  Index channels;
  float scale = 1;
  const float* weights = nullptr;
  const Index* weight_offsets = nullptr;
  /// Adds to what `out` holds.
  bool accumulate = false;
};
void combine_taps(const Taps& taps);

/// After `combine_taps` took the maximum of at least one tap: for each channel of one pixel, the first tap that has it.
void find_maximal_taps(const Taps& taps, Index pixel, std::int32_t* winners);

/// The sum, maximum or minimum of a contiguous row.
float combine_row(Combine combine, const float* x, Index size);
/// Likewise, times `scale`, for rows that follow each other and are shorter than a vector.
void combine_short_rows(Combine combine, const float* x, Index size, Index rows, float scale, float* out);

}  // namespace tercet::cpu

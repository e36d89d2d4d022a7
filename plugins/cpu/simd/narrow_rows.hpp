#pragma once

#include "plugins/cpu/simd/finish.hpp"

// Weights as rows of 16-bit integers, for a product with one vector: fetching them is its whole cost.
// All widths are whole vectors.
namespace tercet::cpu {

/// Raises each of `peaks` to the largest magnitude in its column. A NaN counts as infinite.
void raise_peaks(const float* rows, Index count, Index width, float* peaks);

/// Writes `row * factors` as multiples of the unit that it returns.
float narrow_row(const float* row, const float* factors, Index width, std::int16_t* to);

/// Adds to `sums` the rows at these offsets, each times its factor.
void add_narrow_rows(const std::int16_t* rows, const Index* offsets, const float* factors, Index count, Index width,
                     float* sums);

}  // namespace tercet::cpu

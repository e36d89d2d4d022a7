#pragma once

#include "plugins/cpu/simd/normalize.hpp"

// Norms along the columns of a matrix, so that a vector holds several of them. `out` may be `x` itself.
namespace tercet::cpu {

/// Writes two rows: each column's mean, and its sum of squared distances from that.
void column_moments(const NormBlock& block);
void softmax_columns(const NormBlock& block);

}  // namespace tercet::cpu

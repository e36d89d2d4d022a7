#pragma once

#include "plugins/cpu/simd/finish.hpp"

// Norms along the columns of a matrix, so that a vector holds several of them. `out` may be `x` itself.
namespace tercet::cpu {

struct ColumnBlock {
  const float* x;
  Index x_stride;
  float* out;
  Index out_stride;
  Index rows;
  Index columns;
};

/// Writes two rows: each column's mean, and its sum of squared distances from that.
void column_moments(const ColumnBlock& block);
void softmax_columns(const ColumnBlock& block);

}  // namespace tercet::cpu

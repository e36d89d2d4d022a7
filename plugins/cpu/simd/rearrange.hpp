#pragma once

#include "plugins/cpu/simd/finish.hpp"

namespace tercet::cpu {

/// `to[i * to_stride + j] = from[i * row_stride + j * column_stride]`, for any 4-byte elements.
struct Rearrangement {
  const float* from;
  Index row_stride;
  Index column_stride;
  float* to;
  Index to_stride;
  Index rows;
  Index columns;
  /// Fills each row of `to` with zeros up to a whole vector, as a panel needs.
  bool pad = false;
};

/// Fastest where one of the source's strides is 1.
void rearrange(const Rearrangement& job);

}  // namespace tercet::cpu

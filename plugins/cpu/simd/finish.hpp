#pragma once

#include <cstdint>
#include <limits>

namespace tercet::cpu {

using Index = std::int64_t;

/// What a kernel does to its sums while they are still in registers: `clamp(sum + bias + residual, low, high)`.
/// Both operands are indexed like the kernel's output, by row (or pixel) and column (or channel); either may be null.
struct Finish {
  const float* bias = nullptr;
  const float* residual = nullptr;
  Index residual_stride = 0;
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();

  /// The same, for an output that starts at this place.
  Finish from(Index row, Index column) const {
    return {bias != nullptr ? bias + column : nullptr,
            residual != nullptr ? residual + row * residual_stride + column : nullptr, residual_stride, low, high};
  }
};

/// The vector unit that the kernels were chosen for on this processor.
struct VectorUnit {
  const char* name;
  Index lanes;
  Index registers;
  /// The widest panel of the matrix kernel, in vectors.
  Index panel_vectors;
};
VectorUnit vector_unit();

}  // namespace tercet::cpu

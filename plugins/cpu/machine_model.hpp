#pragma once

#include <vector>

#include "plugins/cpu/simd/arithmetic.hpp"
#include "tercet/options.hpp"

// What the cost models take one core to do in a cycle. They only rank choices, so rough figures serve.
namespace tercet::cpu {

inline constexpr double vector_multiplies_per_cycle = 2;
/// In a whole network a layer's weights come from memory, while it computes.
inline constexpr double weight_bytes_per_cycle = 6;
/// Taken for a size that is not known when compiling. Costs that are compared must all take the same.
inline constexpr Index assumed_size = 48;

inline double cycles_for_macs(Index macs) {
  return static_cast<double>(macs) / (vector_multiplies_per_cycle * static_cast<double>(vector_unit().lanes));
}

/// Whether vector additions run beside multiplies and not in their place, as they do on AMD's processors.
/// `TERCET_CPU_PAIRING`, as 0 or 1, overrides that.
bool pairing_pays();

struct ProductSize {
  Index rows;
  Index depth;
  Index columns;
  /// The contiguous pieces of a row of A.
  Index runs = 1;
};

/// With the weights in cache.
double compute_cycles(Arithmetic arithmetic, const ProductSize& size);

struct ArithmeticChoice {
  Arithmetic arithmetic;
  /// With the fetching of the weights.
  double cycles;
};

/// The fastest that is at least as accurate as `precision`.
ArithmeticChoice choose_arithmetic(Precision precision, const ProductSize& size);

}  // namespace tercet::cpu

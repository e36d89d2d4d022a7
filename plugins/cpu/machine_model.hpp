#pragma once

#include "plugins/cpu/simd/finish.hpp"

// What the cost models take one core to do in a cycle. They only rank choices, so rough figures serve.
namespace tercet::cpu {

inline constexpr double vector_multiplies_per_cycle = 2;
/// In a whole network a layer's weights come from memory, while it computes.
inline constexpr double weight_bytes_per_cycle = 6;

inline double cycles_for_macs(Index macs) {
  return static_cast<double>(macs) / (vector_multiplies_per_cycle * static_cast<double>(vector_unit().lanes));
}

}  // namespace tercet::cpu

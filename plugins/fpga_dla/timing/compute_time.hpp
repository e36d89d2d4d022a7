#pragma once

#include <cstdint>

#include "plugins/fpga_dla/isa/instruction.hpp"

namespace tercet::fpga {

/// When a compute's words leave the crossbar, in cycles from its start, if the bus never holds it up.
struct ComputeTime {
  std::int64_t first_word = 0;
  std::int64_t last_word = 0;
  /// What it writes to memory.
  std::int64_t bus_words = 0;
};

ComputeTime compute_time(const Architecture& architecture, const Compute& instruction);

}  // namespace tercet::fpga

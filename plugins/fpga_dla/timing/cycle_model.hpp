#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "plugins/fpga_dla/isa/instruction.hpp"

// How long the RTL takes, with a memory that never stalls. Time does not depend on data.
namespace tercet::fpga {

/// What one instruction costs while the other engine is idle.
struct Cost {
  /// From its start until its engine is free.
  std::int64_t cycles = 0;
  /// Moved over the memory bus: read by a load, written by a compute.
  std::int64_t bus_words = 0;
};

/// Takes time in proportion to the positions of one block.
Cost cost_of(const Architecture& architecture, const Instruction& instruction);

/// The bytes of filters that it reads from memory.
std::int64_t weight_bytes_of(const Architecture& architecture, const Instruction& instruction);

/// The cycle at which each instruction of a job ends. The largest is the job's `job_cycles`.
std::vector<std::int64_t> finish_cycles(const Architecture& architecture, std::span<const Instruction> job);

}  // namespace tercet::fpga

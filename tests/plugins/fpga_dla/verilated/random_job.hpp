#pragma once

#include <vector>

#include "plugins/fpga_dla/driver/driver.hpp"
#include "plugins/fpga_dla/isa/packing.hpp"

namespace tercet::fpga {

struct RawJob {
  std::vector<Instruction> instructions;
  /// What lies at the job's data address: inputs, and room for outputs.
  Bytes data;
};

/// A few layers with random fields and values, in every mode and through every block. Loads overlap computes.
RawJob random_job(const Architecture& architecture, unsigned seed);

inline constexpr std::uint32_t raw_job_data_address = 1 << 16;

/// Writes the job at address 0, and submits it.
void submit_raw_job(Driver& driver, const Architecture& architecture, const RawJob& job);

}  // namespace tercet::fpga

#pragma once

#include <cstdint>
#include <vector>

#include "plugins/fpga_dla/driver/device_memory.hpp"
#include "plugins/fpga_dla/emulator/on_chip.hpp"

namespace tercet::fpga {

/// In bytes.
struct JobAddresses {
  std::uint64_t program = 0;
  std::uint64_t data = 0;
};

/// What an instruction did, besides changing memories.
struct Outcome {
  /// Read by a load, or written by a compute.
  std::int64_t bus_words = 0;
  bool overflow = false;
  /// It went outside the device's memory, where reads give zeros and writes are lost.
  bool bus_error = false;
};

/// False if a count is 0, a value has no name, the image lacks the mode, or a block's limit is broken. The overlay's
/// behaviour is not defined then.
bool is_well_formed(const Architecture& architecture, const Instruction& instruction);

/// The reader, and the array with its crossbar: they run one instruction at a time, to its end.
class Engines {
 public:
  Engines(const Architecture& architecture, const DeviceMemory& memory) : chip_(architecture), memory_(&memory) {}

  /// `instruction` is decoded and well formed.
  Outcome run(const Instruction& instruction, const JobAddresses& job);

 private:
  Outcome load(const Load& load, std::uint64_t base);
  Outcome compute(const Compute& compute, std::uint64_t data);

  OnChip chip_;
  const DeviceMemory* memory_;
  std::vector<Half> results_;
};

}  // namespace tercet::fpga

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "plugins/fpga_dla/isa/registers.hpp"

namespace tercet::fpga {

/// All that the plugin knows of a device: registers, memory and an interrupt. One thread uses it at a time.
class Driver {
 public:
  virtual ~Driver() = default;

  /// Comes before each job. False if the memory may have lost what was written to it, as a board's can.
  virtual bool acquire() { return true; }

  virtual std::uint32_t read_register(Register name) = 0;
  virtual void write_register(Register name, std::uint32_t value) = 0;

  /// Addresses count bytes. Both throw past the end of the image's memory.
  virtual void write_memory(std::uint64_t address, std::span<const std::byte> bytes) = 0;
  virtual void read_memory(std::uint64_t address, std::span<std::byte> bytes) = 0;

  /// False if the interrupt is still low after at least `cycle_limit` cycles of the overlay's clock.
  virtual bool wait_for_interrupt(std::uint64_t cycle_limit) = 0;

  /// Drops all jobs and clears the registers. Memory stays as it is.
  virtual void reset() = 0;
};

}  // namespace tercet::fpga

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace tercet::fpga {

/// Throws unless `size` bytes at `address` lie in a memory of `memory_bytes`.
void check_within_memory(std::uint64_t address, std::uint64_t size, std::uint64_t memory_bytes);

/// The memory of a simulated device. It starts as zeros, and takes host memory only where it is written.
class DeviceMemory {
 public:
  explicit DeviceMemory(std::uint64_t size);
  DeviceMemory(const DeviceMemory&) = delete;
  DeviceMemory& operator=(const DeviceMemory&) = delete;
  ~DeviceMemory();

  bool contains(std::uint64_t address, std::uint64_t size) const {
    return address <= bytes_.size() && size <= bytes_.size() - address;
  }
  /// Throws unless the memory contains it.
  std::span<std::byte> region(std::uint64_t address, std::uint64_t size) const;

 private:
  std::span<std::byte> bytes_;
};

}  // namespace tercet::fpga

#include "plugins/fpga_dla/driver/device_memory.hpp"

#include <sys/mman.h>

#include "tercet/plugin/fail.hpp"

namespace tercet::fpga {

void check_within_memory(std::uint64_t address, std::uint64_t size, std::uint64_t memory_bytes) {
  if (address > memory_bytes || size > memory_bytes - address) {
    fail("{} bytes at address {} are outside the overlay's {} MB of memory", size, address, memory_bytes >> 20);
  }
}

DeviceMemory::DeviceMemory(std::uint64_t size) {
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) fail("cannot reserve {} MB for the overlay's memory", size >> 20);
  bytes_ = {static_cast<std::byte*>(start), size};
}

DeviceMemory::~DeviceMemory() { munmap(bytes_.data(), bytes_.size()); }

std::span<std::byte> DeviceMemory::region(std::uint64_t address, std::uint64_t size) const {
  check_within_memory(address, size, bytes_.size());
  return bytes_.subspan(address, size);
}

}  // namespace tercet::fpga

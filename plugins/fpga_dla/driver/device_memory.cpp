#include "plugins/fpga_dla/driver/device_memory.hpp"

#include <sys/mman.h>

#include "tercet/plugin/fail.hpp"

namespace tercet::fpga {

DeviceMemory::DeviceMemory(std::uint64_t size) {
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) fail("cannot reserve {} MB for the overlay's memory", size >> 20);
  bytes_ = {static_cast<std::byte*>(start), size};
}

DeviceMemory::~DeviceMemory() { munmap(bytes_.data(), bytes_.size()); }

std::span<std::byte> DeviceMemory::region(std::uint64_t address, std::uint64_t size) const {
  if (!contains(address, size)) {
    fail("{} bytes at address {} are outside the overlay's {} MB of memory", size, address, bytes_.size() >> 20);
  }
  return bytes_.subspan(address, size);
}

}  // namespace tercet::fpga

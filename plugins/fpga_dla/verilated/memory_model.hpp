#pragma once

#include <cstdint>
#include <deque>
#include <random>
#include <vector>

#include "plugins/fpga_dla/driver/device_memory.hpp"
#include "plugins/fpga_dla/isa/architecture.hpp"
#include "plugins/fpga_dla/verilated/pins.hpp"

namespace tercet::fpga {

struct BusStalls {
  /// The chance that each AXI channel holds back in each cycle; below 100.
  unsigned percent = 0;
  /// For the stalls, and for the bits that the design powers up with.
  std::uint32_t seed = 0;
};

/// An AXI4 slave that moves one word a cycle, reads and writes taking turns, and answers after the image's latency.
/// A write lands only as it is acknowledged. An address outside the memory gets an error response.
class MemoryModel {
 public:
  MemoryModel(const Architecture& architecture, DeviceMemory& memory, BusStalls stalls);

  /// Sets this cycle's inputs of the design from its outputs.
  void serve(Pins& pins);
  void drop_requests();

 private:
  struct Read {
    std::uint64_t due;
    std::uint64_t address;
    std::uint32_t words;
    std::uint32_t id;
  };
  struct Write {
    std::uint64_t due;
    std::vector<std::byte> word;
    std::vector<std::uint8_t> strobes;
  };

  bool stalls() { return stall_percent_ != 0 && random_() % 100 < stall_percent_; }
  void offer_read(Pins& pins);
  void acknowledge_write(Pins& pins);

  DeviceMemory& memory_;
  std::size_t word_bytes_;
  std::uint64_t latency_;
  unsigned stall_percent_;
  std::mt19937 random_;
  std::uint64_t cycle_ = 0;
  std::deque<Read> reads_;
  std::deque<std::uint32_t> write_addresses_;
  std::deque<Write> writes_;
  bool read_refused_ = false;
  bool wrote_last_ = false;
};

}  // namespace tercet::fpga

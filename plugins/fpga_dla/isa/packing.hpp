#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "plugins/fpga_dla/isa/instruction.hpp"

// How words lie in memory: the top bits of each lane, from bit 0 up, and each word padded to whole bytes.
namespace tercet::fpga {

using Bytes = std::vector<std::byte>;

/// The form of one kind of word.
struct Packing {
  int lanes = 0;
  /// Of each lane.
  int bits = 0;

  int bytes() const { return (lanes * bits + 7) / 8; }
  /// Any number of whole words. `packed` has room for them.
  void pack(std::span<const std::uint16_t> words, std::span<std::byte> packed) const;
  /// Fills `words`. The low bits of their lanes are 0.
  void unpack(std::span<const std::byte> packed, std::span<std::uint16_t> words) const;
};

/// That of the words that a load for `target` reads. Computes write features.
Packing packing_of(const Architecture& architecture, Target target);

/// Such words, padded to whole bus words.
Bytes pack_for_bus(const Architecture& architecture, Target target, std::span<const std::uint16_t> words);

/// Counts the bus words that runs of memory take. A run that begins where the last one ended shares a bus word with it.
class BusWordCounter {
 public:
  explicit BusWordCounter(const Architecture& architecture)
      : units_(architecture.bus_bytes / architecture.unit_bytes()) {}

  /// In units. `address` may be negative, as it counts modulo a power of two.
  void add(std::int64_t address, std::int64_t size) {
    const std::int64_t skipped = address & (units_ - 1);
    count_ += (skipped + size + units_ - 1) / units_ - (count_ > 0 && address == end_ && skipped > 0 ? 1 : 0);
    end_ = address + size;
  }
  std::int64_t count() const { return count_; }

 private:
  std::int64_t units_;
  std::int64_t count_ = 0;
  std::int64_t end_ = 0;
};

/// Each row of a load is read on its own, in whole bus words.
std::int64_t bus_words_read(const Architecture& architecture, const Load& load);

}  // namespace tercet::fpga

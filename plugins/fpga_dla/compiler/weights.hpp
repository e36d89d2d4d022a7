#pragma once

#include <string>
#include <unordered_map>

#include "plugins/fpga_dla/compiler/sweep.hpp"

namespace tercet::fpga {

/// A sweep's filter slots and bias entries as loads read them, block after block.
struct PackedWeights {
  Bytes filters;
  Bytes biases;
};

/// The words of memory that one filter slot takes.
inline std::int64_t slot_words(const Architecture& architecture, Mode mode) {
  return mode == Mode::depthwise ? 1 : architecture.c_vec / architecture.filters_per_word();
}

/// Packs each set of weights once, for as long as a program holds it.
class WeightPacker {
 public:
  /// With `count`, all weights come out empty, which gives a program that is good only for timing.
  enum class Work : std::uint8_t { pack, count };

  explicit WeightPacker(const Architecture& architecture, Work work = Work::pack)
      : architecture_(architecture), work_(work) {}

  std::shared_ptr<const PackedWeights> pack(const Sweep& sweep, Mode mode);
  void forget_unused();
  /// Of the filters that were only counted.
  std::int64_t counted_bytes() const { return counted_bytes_; }

 private:
  struct Entry {
    /// Keeps its address, which is in the key, from being used again.
    Tensor source;
    std::weak_ptr<const PackedWeights> packed;
  };

  const Architecture& architecture_;
  Work work_;
  std::int64_t counted_bytes_ = 0;
  std::unordered_map<std::string, Entry> entries_;
};

}  // namespace tercet::fpga

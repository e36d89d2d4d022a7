#pragma once

#include "plugins/fpga_dla/compiler/scheduling/tile.hpp"

namespace tercet::fpga {

/// Where a sweep finds its data. What is not on chip is *staged*: loaded tile by tile into the scratch words.
struct Surroundings {
  /// Those that it takes at a time.
  std::int64_t images = 1;
  std::int64_t scratch_words = 0;
  bool stages_input = true;
  bool stages_operand = false;
  bool writes_memory = false;
};

/// How a sweep is cut into computes. Tiles run with the blocks innermost.
struct Tiling {
  Mode mode = Mode::direct;
  /// The first tile, which is as large as any.
  Box tile;
  /// The scratch holds `copies` slots of each size.
  std::int64_t input_words = 0;
  std::int64_t operand_words = 0;
  std::int64_t copies = 1;
  /// An estimate.
  std::int64_t cycles = 0;
};

/// The most blocks whose biases are loaded together.
inline std::int64_t bias_group(const Architecture& architecture) { return architecture.bias_entries / 4; }

/// The mode and tile with the fewest cycles. The scratch has at least the sweep's `least_words`, or all it stages.
Tiling choose_tiling(const Architecture& architecture, std::span<const Storage> storages, const Sweep& sweep,
                     const Surroundings& surroundings);

}  // namespace tercet::fpga

#pragma once

#include <map>

#include "plugins/fpga_dla/compiler/scheduling/tiling.hpp"

namespace tercet::fpga {

/// The sweeps that use a storage.
struct Life {
  std::size_t first = SIZE_MAX;
  std::size_t last = 0;
  std::size_t writers = 0;
  /// The most rows or columns that any of them sees it in.
  std::int64_t side = 0;
};

/// One for each storage.
std::vector<Life> find_lives(const LoweredGraph& graph);

/// Neighbouring sweeps with the same number of images. They all run on one group of images, then on the next.
struct Stretch {
  std::size_t first = 0;
  std::size_t end = 0;
  std::int64_t group = 1;

  /// The buffer address of each storage that stays on chip.
  std::map<std::size_t, std::int64_t> on_chip;
  /// For each sweep, words of the buffer that no such storage has then.
  std::vector<Range> scratch;
  std::vector<Tiling> tilings;

  /// Whether nothing else uses the storage, so that it need hold one group only.
  bool owns(const Storage& storage, const Life& life) const {
    return storage.kind == Storage::Kind::computed && life.first >= first && life.last < end;
  }
};

/// Keeps on chip what fits there, and tiles each sweep.
Stretch plan_stretch(const Architecture& architecture, const LoweredGraph& graph, std::span<const Life> lives,
                     std::size_t first, std::size_t end, std::int64_t group);

}  // namespace tercet::fpga

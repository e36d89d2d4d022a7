#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace tercet {

/// A buffer that is in use from step `first` to step `last`, both included.
struct BufferLife {
  std::size_t bytes = 0;
  std::size_t first = 0;
  std::size_t last = 0;
};

struct ArenaLayout {
  std::vector<std::size_t> offsets;
  std::size_t bytes = 0;
};

/// Places buffers, given in order of `first`, so that no two that are in use together overlap. It prefers the
/// lowest free place, so that the memory in use stays small and in cache.
ArenaLayout lay_out_arena(std::span<const BufferLife> buffers, std::size_t alignment);

}  // namespace tercet

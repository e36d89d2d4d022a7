#include "tercet/plugin/arena_layout.hpp"

#include <algorithm>
#include <cstdint>
#include <map>
#include <queue>

namespace tercet {
namespace {

/// The free stretches of an arena that has no end.
class FreeList {
 public:
  std::size_t take(std::size_t bytes) {
    const auto gap =
        std::ranges::find_if(gaps_, [&](const auto& entry) { return entry.second - entry.first >= bytes; });
    const auto [start, end] = *gap;
    gaps_.erase(gap);
    if (start + bytes < end) gaps_.emplace(start + bytes, end);
    return start;
  }

  void give_back(std::size_t start, std::size_t bytes) {
    std::size_t end = start + bytes;
    auto next = gaps_.lower_bound(start);
    if (next->first == end) {
      end = next->second;
      next = gaps_.erase(next);
    }
    if (next != gaps_.begin() && std::prev(next)->second == start) {
      std::prev(next)->second = end;
    } else {
      gaps_.emplace(start, end);
    }
  }

 private:
  /// From start to end.
  std::map<std::size_t, std::size_t> gaps_{{0, SIZE_MAX}};
};

}  // namespace

ArenaLayout lay_out_arena(std::span<const BufferLife> buffers, std::size_t alignment) {
  const auto room = [&](std::size_t buffer) { return (buffers[buffer].bytes / alignment + 1) * alignment; };
  const auto ends_later = [&](std::size_t a, std::size_t b) { return buffers[a].last > buffers[b].last; };
  std::priority_queue<std::size_t, std::vector<std::size_t>, decltype(ends_later)> live(ends_later);
  FreeList free;
  ArenaLayout layout{std::vector<std::size_t>(buffers.size())};
  for (std::size_t buffer = 0; buffer < buffers.size(); ++buffer) {
    for (; !live.empty() && buffers[live.top()].last < buffers[buffer].first; live.pop()) {
      free.give_back(layout.offsets[live.top()], room(live.top()));
    }
    layout.offsets[buffer] = free.take(room(buffer));
    layout.bytes = std::max(layout.bytes, layout.offsets[buffer] + room(buffer));
    live.push(buffer);
  }
  return layout;
}

}  // namespace tercet

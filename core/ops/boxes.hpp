#pragma once

#include <cstdint>
#include <vector>

// What the detection ops share.
namespace tercet {

struct Box {
  float left, top, right, bottom;

  /// Each side clamped to [0, 1].
  Box clipped() const;
};

struct Candidate {
  float score;
  /// Of the box, and of its class.
  std::int64_t index, label;
};

/// Sorts by falling score, then by rising index and label, and keeps `count` at most; all if that is negative.
/// No score may be NaN.
void keep_best(std::vector<Candidate>& candidates, std::int64_t count);

/// Whether the intersection over union of `box` and one of `kept` is above `threshold`.
bool is_suppressed(const Box& box, const std::vector<Box>& kept, float threshold);

}  // namespace tercet

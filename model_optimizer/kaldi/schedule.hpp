#pragma once

#include "model_optimizer/kaldi/nnet.hpp"

// Which frames of each node are computed, and in what order. A first frame counts from the utterance's first, and a
// last one from the last frame that has an output, so one schedule serves utterances of any length.
namespace tercet::kaldi {

struct Frames {
  std::int64_t first = 0;
  std::int64_t last = 0;
  /// It divides the subsampling factor. 0 stands for no frames.
  std::int64_t step = 0;

  bool operator==(const Frames&) const = default;
};

/// One node, or all those of a recurrence, in running order.
struct Group {
  std::vector<std::size_t> nodes;
  /// What all of a recurrence's offsets are multiples of: negative where it looks back. 0 for one plain node.
  std::int64_t delay = 0;
  /// Otherwise it is the same at all frames, as an i-vector is, and has one row.
  bool is_timed = false;
  /// Where Kaldi could compute it, from the input with the model's context around it.
  std::int64_t earliest = 0;
  std::int64_t latest = 0;
  Frames frames{};
};

struct Schedule {
  /// In running order.
  std::vector<Group> groups;
  /// The place of each node's group.
  std::vector<std::size_t> places;

  const Group& group_of(std::size_t node) const { return groups[places[node]]; }
};

Schedule make_schedule(const Nnet& nnet, std::int64_t subsampling);

}  // namespace tercet::kaldi

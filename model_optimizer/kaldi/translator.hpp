#pragma once

#include "model_optimizer/kaldi/node_values.hpp"
#include "model_optimizer/kaldi/schedule.hpp"

namespace tercet::kaldi {

/// Adds a network's nodes to a graph, group by group.
class Translator {
 public:
  Translator(const Nnet& nnet, std::int64_t subsampling, Graph& graph);

  /// A node's values at the frames that have an output.
  Value output(std::size_t node) const;

 private:
  class Recurrence;

  void add_input(std::size_t index);
  std::vector<Rows> parts_of(const LayerBuilder& build, const NnetNode& node, const Frames& frames) const;
  /// A term's rows for a reader at `frames`.
  Rows read(const LayerBuilder& build, const Summand& term, const Frames& frames) const;
  /// The number of each frame, as i64.
  Value times(const LayerBuilder& build, const Frames& frames) const;
  void add_recurrence(const Group& group);

  const Nnet& nnet_;
  std::int64_t subsampling_;
  Graph& graph_;
  Schedule schedule_;
  /// Each node at its group's frames.
  std::vector<Value> values_;
  /// The last frame that has an output, as an i64 scalar.
  Value last_output_;
};

}  // namespace tercet::kaldi

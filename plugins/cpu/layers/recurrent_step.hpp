#pragma once

#include "plugins/cpu/layers/panels.hpp"
#include "plugins/cpu/simd/gates.hpp"

// LSTM, GRU and RNN over whole sequences. The products with the input are made for many steps at once. Each step then
// adds the products with the state and applies the gates, one panel of units at a time.
namespace tercet::cpu {

/// Fewer multiply-accumulates are not worth handing to another thread and waiting for it.
inline constexpr Index least_shared_macs = 96 * 1024;

/// Sequences that run together, in one direction.
struct SequenceGroup {
  Index direction;
  bool backward;
  Index first;
  Index rows;
  /// Of the input, by step of a chunk and then by sequence.
  std::vector<Index> x_offsets{};
};

struct RecurrentStep {
  GateRow gates;
  Index gate_count;
  Panels panels;
  View x, y;
  std::vector<View> first_states, last_states;
  View lengths;
  Address weights, recurrent_weights, biases;

  std::vector<SequenceGroup> groups{};
  /// Whether the threads share each step by units. Otherwise each takes whole groups.
  bool shares_steps = false;
  Index chunk_steps = 1;
  /// By group: the sums of a chunk, and three sets of states, of which the last is `GateRow::extra`.
  View sums{}, states{};
  std::vector<Index> x_depth{}, state_depth{}, state_rows{};

  void operator()(const Frame& frame) const;

  Index steps() const { return x.shape[1]; }
  Index features() const { return x.shape[2]; }
  Index units() const { return panels.total_columns(); }
  Index width() const { return panels.total_width(); }
};

}  // namespace tercet::cpu

#pragma once

#include "model_optimizer/common/along_axes.hpp"
#include "model_optimizer/common/network.hpp"

namespace tercet::tensorflow {

struct Activation {
  /// "sigmoid", "tanh" and "relu" need no `apply`, and let the layer be one op.
  std::string name;
  std::function<Value(const LayerBuilder& build, Value x)> apply{};
};

/// A recurrent layer as Keras defines it, on sequences [batch, steps, ..., features].
struct Recurrence {
  /// The gates of an LSTM are i, f, c, o, and those of a GRU z, r, h.
  enum class Cell : std::uint8_t { simple, gru, lstm };
  Cell cell = Cell::lstm;
  /// [..., features, gates * units] and [..., units, gates * units].
  Value kernel{};
  Value recurrent_kernel{};
  Value bias{};
  /// For a GRU whose reset gate scales the recurrent product: that product's bias. Null for the other kind.
  Value recurrent_bias{};
  Activation activation{"tanh"};
  Activation gate_activation{"sigmoid"};
  /// h, and an LSTM's c. Empty for zeros.
  std::vector<Value> initial_states{};
  /// Starts at the last step. The sequence that it gives is still in the input's order.
  bool goes_backwards = false;
  /// [batch, steps]. Where it is false the states stay, and the last output is repeated or else zero.
  Value mask{};
  bool zeros_where_masked = false;
  /// Bounds an LSTM's c; 0 for no bound.
  double cell_clip = 0;
  /// Takes the place of the product with `kernel` and `recurrent_kernel`, on one step. Null for a matrix product.
  std::function<Value(const LayerBuilder& build, Value x, Value kernel, bool is_recurrent)> product{};
};

struct RecurrentResults {
  Value sequence;
  Value last_output;
  std::vector<Value> states;
};

RecurrentResults run_recurrence(const LayerSite& build, Value x, const Recurrence& layer);

}  // namespace tercet::tensorflow

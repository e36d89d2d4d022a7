#pragma once

#include <array>

#include "plugins/cpu/simd/finish.hpp"

namespace tercet {
enum class GateActivation : std::uint8_t;
}

namespace tercet::cpu {

/// What follows a product with the recurrent weights.
enum class GateStep : std::uint8_t {
  rnn,
  lstm,
  /// `extra` holds the last gate's product, which the reset gate then scales.
  gru_after_product,
  /// Writes the state times the reset gate to `extra`, for the last gate's product.
  gru_reset,
  gru_after_reset
};

/// One sequence's step, for some units. All but `y` are padded to whole vectors.
struct GateRow {
  GateStep step;
  /// As the op's attributes have them.
  std::array<GateActivation, 3> activations;
  float clip;
  /// Each gate's biases and products.
  const float* sums;
  Index gate_stride;
  const float* h;
  float* next_h;
  /// An LSTM's cell, which is updated in place, or what `step` says.
  float* extra;
  /// Gets the next state too.
  float* y;
  Index units;
};

void apply_gates(const GateRow& row);

}  // namespace tercet::cpu

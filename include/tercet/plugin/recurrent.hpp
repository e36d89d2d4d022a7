#pragma once

#include "tercet/plugin/builder.hpp"

// Recurrent layers over whole sequences. Build any other kind, such as one with peepholes, with `add_loop`.
namespace tercet {

/// With D directions, G gates and H units, all take
///   x [batch, steps, features], each state [batch, D, H], lengths [batch],
///   weights [D, G * H, features], recurrent weights [D, G * H, H] and biases [D, G * H],
/// and give y [batch, D, steps, H], then each last state [batch, D, H]. Past a sequence's length y is zero, and the
/// reverse direction starts at that length. Attributes: hidden_size; direction: "forward", "reverse" or
/// "bidirectional"; clip, which bounds what each gate's activation is given, 0 for none; and activations, a list
/// such as "sigmoid,tanh" of "sigmoid", "tanh" and "relu", the same for both directions.
namespace ops {
/// States h and c. Gates f, i, c, o. Activations of f, i and o; of c; of the cell's state.
extern const Op LSTMSequence;
/// State h. Gates z, r, h. Activations of z and r; of h. With linear_before_reset, r scales the recurrent product
/// and not its input, and a fourth block of biases is added to that product.
extern const Op GRUSequence;
/// State h. One gate, and one activation.
extern const Op RNNSequence;
}  // namespace ops

enum class GateActivation : std::uint8_t { sigmoid, tanh, relu };
/// Reads the attribute `activations`. Throws on an unknown name.
std::vector<GateActivation> gate_activations(const Attributes& attributes);

/// The lengths of sequences that all take every step of `x`.
Value full_lengths(const Builder& build, Value x);
/// Zeros of x's type, as a first state.
Value zero_state(const Builder& build, Value x, std::int64_t directions, std::int64_t units);
/// Puts the equal blocks along `axis` from the order `from` into the order `to`, such as "ifco" and "fico".
Value reorder_gates(const Builder& build, Value weights, std::int64_t axis, std::string_view from, std::string_view to);

}  // namespace tercet

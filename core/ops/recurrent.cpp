#include "tercet/plugin/recurrent.hpp"

#include <algorithm>
#include <cmath>

#include "core/ops/common.hpp"
#include "core/ops/matrix_product.hpp"
#include "tercet/plugin/text.hpp"

namespace tercet {
namespace {

using Vector = std::vector<double>;

/// One direction's weights, and its state for one sequence.
struct Cell {
  std::int64_t units;
  std::vector<GateActivation> activations;
  double clip;
  bool linear_before_reset;
  const double* recurrent_weights = nullptr;
  const double* biases = nullptr;
  Vector h{}, c{};

  double activate(std::size_t which, double x) const {
    if (activations[which] == GateActivation::sigmoid) return 1 / (1 + std::exp(-x));
    return activations[which] == GateActivation::tanh ? std::tanh(x) : std::max(x, 0.0);
  }
  double gate(std::size_t which, double x) const { return activate(which, clip > 0 ? std::clamp(x, -clip, clip) : x); }

  /// Adds the products of `state` with the recurrent weights of some gates to `sums`.
  void recur(const Vector& state, std::int64_t first_gate, std::int64_t gates, double* sums) const {
    const auto weights =
        MatrixView<double>::dense(recurrent_weights + first_gate * units * units, gates * units, units);
    add_product_row(MatrixView<double>::dense(state.data(), 1, units), 0, weights.transposed(), sums);
  }
};

// Each takes the gates' biases plus their products with the input, and advances the state.
void lstm_step(Cell& cell, Vector& sums) {
  const std::int64_t units = cell.units;
  cell.recur(cell.h, 0, 4, sums.data());
  for (std::int64_t unit = 0; unit < units; ++unit) {
    cell.c[unit] = cell.gate(0, sums[unit]) * cell.c[unit] +
                   cell.gate(0, sums[units + unit]) * cell.gate(1, sums[2 * units + unit]);
    cell.h[unit] = cell.gate(0, sums[3 * units + unit]) * cell.activate(2, cell.c[unit]);
  }
}

void gru_step(Cell& cell, Vector& sums) {
  const std::int64_t units = cell.units;
  cell.recur(cell.h, 0, 2, sums.data());
  Vector remembered = cell.h;
  if (cell.linear_before_reset) {
    remembered.assign(cell.biases + 3 * units, cell.biases + 4 * units);
    cell.recur(cell.h, 2, 1, remembered.data());
  }
  for (std::int64_t unit = 0; unit < units; ++unit) remembered[unit] *= cell.gate(0, sums[units + unit]);
  if (!cell.linear_before_reset) cell.recur(remembered, 2, 1, &sums[2 * units]);
  for (std::int64_t unit = 0; unit < units; ++unit) {
    const double kept = cell.gate(0, sums[unit]);
    const double fresh = cell.gate(1, sums[2 * units + unit] + (cell.linear_before_reset ? remembered[unit] : 0));
    cell.h[unit] = (1 - kept) * fresh + kept * cell.h[unit];
  }
}

void rnn_step(Cell& cell, Vector& sums) {
  cell.recur(cell.h, 0, 1, sums.data());
  std::ranges::transform(sums, cell.h.begin(), [&](double sum) { return cell.gate(0, sum); });
}

struct Kind {
  std::size_t states;
  std::int64_t gates;
  std::string_view activations;
  void (*step)(Cell&, Vector&);
};

bool is_linear_before_reset(const Attributes& attributes) {
  return attributes.find("linear_before_reset") != nullptr && attributes.flag("linear_before_reset");
}

Outputs sequence_rule(const Kind& kind, const Operands& operands) {
  const Attributes& attributes = operands.attributes;
  const std::int64_t units = attributes.integer("hidden_size");
  if (units < 1 || units > max_elements) fail("hidden_size cannot be {}", units);
  if (!(attributes.real("clip") >= 0)) fail("clip cannot be {}", attributes.real("clip"));
  const std::size_t activations = split_list(kind.activations).size();
  if (gate_activations(attributes).size() != activations) fail("it needs {} activations", activations);

  const TensorInfo& x = operands[0];
  require_float(x);
  require_rank(x, 3);
  const std::int64_t directions = attributes.text("direction") == "bidirectional" ? 2 : 1;
  Dim batch = x.shape[0];
  const auto require_shape = [&](std::size_t place, const PartialShape& shape, std::string_view what) {
    if (place != kind.states + 1) require_same_type(x, operands[place]);
    if (!compatible(operands[place].shape, shape)) {
      fail("{} must have shape {}, not {}", what, to_string(shape), to_string(operands[place].shape));
    }
  };
  for (std::size_t state = 1; state <= kind.states; ++state) {
    require_shape(state, {batch, directions, units}, "the first state");
    batch = merge_sizes(batch, operands[state].shape[0], "the batches");
  }
  const std::int64_t bias_blocks = kind.gates + (is_linear_before_reset(attributes) ? 1 : 0);
  require_integer(operands[kind.states + 1], "the lengths");
  require_shape(kind.states + 1, {batch}, "the lengths");
  require_shape(kind.states + 2, {directions, kind.gates * units, x.shape[2]}, "the weights");
  require_shape(kind.states + 3, {directions, kind.gates * units, units}, "the recurrent weights");
  require_shape(kind.states + 4, {directions, bias_blocks * units}, "the biases");

  Outputs outputs(kind.states + 1, {x.type, {batch, directions, units}});
  outputs[0].shape = {batch, directions, x.shape[1], units};
  return outputs;
}

void run_sequences(const Kind& kind, const KernelCall& call) {
  const std::int64_t features = call.inputs[0].shape()[2];
  const std::int64_t directions = call.outputs[0].shape()[1];
  const std::int64_t steps = call.outputs[0].shape()[2];
  const std::int64_t units = call.outputs[0].shape()[3];
  const std::int64_t rows = kind.gates * units;
  const Ints lengths = to_integers(call.inputs[kind.states + 1]);
  const auto block = [](const Tensor& tensor, std::int64_t index, std::int64_t size) {
    return tensor.data<double>().data() + index * size;
  };
  std::ranges::fill(call.outputs[0].data<double>(), 0);

  Cell cell{units, gate_activations(call.attributes), call.attributes.real("clip"),
            is_linear_before_reset(call.attributes)};
  Vector sums;
  for (std::int64_t index = 0; index < std::ssize(lengths) * directions; ++index) {
    const std::int64_t sequence = index / directions;
    const std::int64_t direction = index % directions;
    const std::int64_t length = lengths[sequence];
    if (length < 0 || length > steps) fail("a sequence has length {}, but there are {} steps", length, steps);
    const bool backward = direction == 1 || call.attributes.text("direction") == "reverse";
    const auto weights =
        MatrixView<double>::dense(block(call.inputs[kind.states + 2], direction, rows * features), rows, features);
    const auto x = MatrixView<double>::dense(block(call.inputs[0], sequence, steps * features), steps, features);
    cell.recurrent_weights = block(call.inputs[kind.states + 3], direction, rows * units);
    cell.biases = block(call.inputs.back(), direction, call.inputs.back().shape()[1]);
    cell.h.assign(block(call.inputs[1], index, units), block(call.inputs[1], index + 1, units));
    cell.c.assign(block(call.inputs[kind.states], index, units), block(call.inputs[kind.states], index + 1, units));

    for (std::int64_t count = 0; count < length; ++count) {
      const std::int64_t step = backward ? length - 1 - count : count;
      sums.assign(cell.biases, cell.biases + rows);
      add_product_row(x, step, weights.transposed(), sums.data());
      kind.step(cell, sums);
      std::ranges::copy(cell.h, block(call.outputs[0], index * steps + step, units));
    }
    std::ranges::copy(cell.h, block(call.outputs[1], index, units));
    if (kind.states == 2) std::ranges::copy(cell.c, block(call.outputs[2], index, units));
  }
}

OpDefinition sequence_op(std::string_view name, const Kind& kind) {
  OpDefinition definition{
      .name = name,
      .version = "opset5",
      .min_inputs = kind.states + 5,
      .max_inputs = kind.states + 5,
      .attributes = {{"hidden_size", std::int64_t{0}, true},
                     {"direction", "forward", false, {"forward", "reverse", "bidirectional"}},
                     {"activations", std::string(kind.activations)},
                     {"clip", 0.0}},
      .rule = [kind](const Operands& operands) { return sequence_rule(kind, operands); },
      .kernel = floats_as(f64, [kind](const KernelCall& call) { run_sequences(kind, call); }),
      .macs = [kind](const Operands& operands,
                     const PartialShape& y) { return element_count(y) * kind.gates * (operands[0].shape[2] + y[3]); }};
  if (kind.step == gru_step) definition.attributes.push_back({"linear_before_reset", false});
  return definition;
}

}  // namespace

std::vector<GateActivation> gate_activations(const Attributes& attributes) {
  constexpr std::array<std::string_view, 3> names{"sigmoid", "tanh", "relu"};
  std::vector<GateActivation> activations;
  for (const std::string_view name : split_list(attributes.text("activations"))) {
    const auto* const found = std::ranges::find(names, lower_case(name));
    if (found == names.end()) fail("activation '{}' is not one of: sigmoid, tanh, relu", name);
    activations.push_back(static_cast<GateActivation>(found - names.begin()));
  }
  return activations;
}

const Op ops::LSTMSequence(sequence_op("LSTMSequence", {2, 4, "sigmoid,tanh,tanh", lstm_step}));
const Op ops::GRUSequence(sequence_op("GRUSequence", {1, 3, "sigmoid,tanh", gru_step}));
const Op ops::RNNSequence(sequence_op("RNNSequence", {1, 1, "tanh", rnn_step}));

}  // namespace tercet

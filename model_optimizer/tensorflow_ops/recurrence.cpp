#include "model_optimizer/tensorflow_ops/recurrence.hpp"

#include "tercet/plugin/control_flow.hpp"
#include "tercet/plugin/recurrent.hpp"

namespace tercet::tensorflow {
namespace {

using enum Recurrence::Cell;

std::int64_t gate_count(const Recurrence& layer) { return layer.cell == lstm ? 4 : layer.cell == gru ? 3 : 1; }
std::size_t state_count(const Recurrence& layer) { return layer.cell == lstm ? 2 : 1; }
std::int64_t units_of(const Recurrence& layer) {
  return layer.recurrent_kernel.shape()[normalize_axis(-2, layer.recurrent_kernel.rank())].value();
}

const Op* op_of(const Activation& activation) {
  if (activation.name == "sigmoid") return &ops::Sigmoid;
  return activation.name == "tanh" ? &ops::Tanh : activation.name == "relu" ? &ops::Relu : nullptr;
}

Value activate(const LayerBuilder& build, const Activation& activation, Value x) {
  const Op* const op = op_of(activation);
  return op != nullptr ? build(*op, {x}) : activation.apply(build, x);
}

RecurrentResults as_one_op(const LayerBuilder& build, Value x, const Recurrence& layer) {
  const std::int64_t units = units_of(layer);
  const auto in_op_order = [&](Value weights) {
    return build.unsqueeze(layer.cell == lstm ? reorder_gates(build, weights, 0, "ifco", "fico") : weights, {0});
  };
  Value bias = layer.bias ? layer.bias : build.constant(Tensor::zeros(x.type(), {gate_count(layer) * units}));
  if (layer.recurrent_bias) bias = gru_biases(build, bias, layer.recurrent_bias, units);
  Values inputs{x};
  for (const Value state : layer.initial_states) inputs.push_back(build.unsqueeze(state, {1}));
  inputs.resize(1 + state_count(layer), zero_state(build, x, 1, units));
  inputs.insert(inputs.end(), {full_lengths(build, x), in_op_order(build.transpose(layer.kernel, {1, 0})),
                               in_op_order(build.transpose(layer.recurrent_kernel, {1, 0})), in_op_order(bias)});

  std::string activations = layer.activation.name;
  if (layer.cell == lstm) activations += "," + layer.activation.name;
  if (layer.cell != simple) activations.insert(0, layer.gate_activation.name + ",");
  Attributes attributes{{"hidden_size", units},
                        {"direction", layer.goes_backwards ? "reverse" : "forward"},
                        {"activations", activations}};
  if (layer.cell == gru) attributes.set("linear_before_reset", static_cast<bool>(layer.recurrent_bias));
  const Op& op = layer.cell == lstm ? ops::LSTMSequence : layer.cell == gru ? ops::GRUSequence : ops::RNNSequence;
  const Node& node = build.node(op, inputs, attributes);
  Values states;
  for (std::size_t port = 1; port < node.outputs.size(); ++port)
    states.push_back(build.squeeze(node.output(port), {1}));
  return {build.squeeze(node.output(0), {1}), states[0], states};
}

Value product(const LayerBuilder& build, const Recurrence& layer, Value x, Value kernel, bool is_recurrent) {
  return layer.product ? layer.product(build, x, kernel, is_recurrent) : build(ops::MatMul, {x, kernel});
}

/// The next states, from one step's product with the kernel.
Values next_states(const LayerBuilder& build, BodyDraft& body, const Recurrence& layer, Value given,
                   const Values& states) {
  const std::int64_t units = units_of(layer);
  const auto blocks = [&](Value x, std::int64_t first, std::int64_t end) {
    return build.slice(x, -1, first * units, end * units);
  };
  const auto gate = [&](Value x) { return activate(build, layer.gate_activation, x); };
  const auto squash = [&](Value x) { return activate(build, layer.activation, x); };
  const Value kernel = body.capture(layer.recurrent_kernel);
  const Value h = states[0];
  if (layer.cell == gru) {
    Value own = product(build, layer, h, layer.recurrent_bias ? kernel : blocks(kernel, 0, 2), true);
    if (layer.recurrent_bias) own = build.add(own, body.capture(layer.recurrent_bias));
    const Value gates = gate(build.add(blocks(given, 0, 2), blocks(own, 0, 2)));
    const Value reset = blocks(gates, 1, 2);
    const Value kept = layer.recurrent_bias
                           ? build.multiply(reset, blocks(own, 2, 3))
                           : product(build, layer, build.multiply(reset, h), blocks(kernel, 2, 3), true);
    const Value candidate = squash(build.add(blocks(given, 2, 3), kept));
    return {build.add(candidate, build.multiply(blocks(gates, 0, 1), build.subtract(h, candidate)))};
  }
  const Value sums = build.add(product(build, layer, h, kernel, true), given);
  if (layer.cell == simple) return {squash(sums)};
  Value c = build.add(build.multiply(gate(blocks(sums, 1, 2)), states[1]),
                      build.multiply(gate(blocks(sums, 0, 1)), squash(blocks(sums, 2, 3))));
  if (layer.cell_clip > 0) c = build.clamp(c, -layer.cell_clip, layer.cell_clip);
  return {build.multiply(gate(blocks(sums, 3, 4)), squash(c)), c};
}

/// The products with the kernel are made for all steps at once, before the loop.
RecurrentResults as_loop(const LayerSite& outer, Value x, const Recurrence& layer) {
  Value given = layer.product ? merge_batch_and_steps(outer, x) : x;
  given = product(outer, layer, given, layer.kernel, false);
  if (layer.bias) given = outer.add(given, layer.bias);
  if (layer.product) given = split_batch_and_steps(outer, given, x);
  Ints state_axes = axis_range(1, given.rank() - 1);
  state_axes[0] = 0;
  const Value zeros =
      outer.filled(outer.concat({outer.sizes(given, state_axes), outer.integers({units_of(layer)})}, 0), x.type(), 0);
  Values initial = layer.initial_states;
  initial.resize(state_count(layer), zeros);
  // With a mask, the output is carried behind the states.
  if (layer.mask) initial.push_back(zeros);

  const auto step = [&](BodyDraft& body, Value iteration, const Values& carried) {
    const LayerBuilder build(body.graph(), {outer.name});
    const Value time = layer.goes_backwards ? build.subtract(-1.0, iteration) : iteration;
    Values next = next_states(build, body, layer, build.gather(body.capture(given), time, 1), carried);
    Value output = next[0];
    if (layer.mask) {
      const Value counts =
          build.unsqueeze(build.gather(body.capture(layer.mask), time, 1), axis_range(1, output.rank()));
      output = build.select(counts, output, layer.zeros_where_masked ? Term(0.0) : carried.back());
      for (std::size_t index = 0; index < next.size(); ++index)
        next[index] = build.select(counts, next[index], carried[index]);
      next.push_back(output);
    }
    return LoopStep{.carried = next, .pieces = {build.unsqueeze(output, {0})}};
  };
  Values results = add_loop(*outer.graph, {outer.name}, outer.size(x, 1), {}, initial, step);
  const Value sequence =
      swap_axes(outer, layer.goes_backwards ? outer.reverse(results.back(), 0) : results.back(), 0, 1);
  const Value last_output = results[layer.mask ? state_count(layer) : 0];
  results.resize(state_count(layer));
  return {sequence, last_output, results};
}

}  // namespace

RecurrentResults run_recurrence(const LayerSite& build, Value x, const Recurrence& layer) {
  if (layer.product ? x.rank() < 4 : x.rank() != 3)
    fail("an input of shape {} is no batch of sequences", to_string(x.shape()));
  if (!layer.initial_states.empty() && layer.initial_states.size() != state_count(layer)) {
    fail("it is given {} states, but has {}", layer.initial_states.size(), state_count(layer));
  }
  const bool is_plain = !layer.mask && !layer.product && layer.cell_clip == 0 && op_of(layer.activation) != nullptr &&
                        op_of(layer.gate_activation) != nullptr;
  return is_plain ? as_one_op(build, x, layer) : as_loop(build, x, layer);
}

}  // namespace tercet::tensorflow

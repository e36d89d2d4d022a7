// Packs a recurrent layer's weights, and shares out its work.
#include "tercet/plugin/recurrent.hpp"

#include <algorithm>
#include <numeric>

#include "plugins/cpu/layers/recurrent_step.hpp"

namespace tercet::cpu {
namespace {

/// The products with the input are made for about so many rows at once, so that they stay in cache.
constexpr Index chunk_rows = 96;
/// Recurrent weights up to this many stay in a core's own cache from one step to the next.
constexpr Index cached_weights = 160 * 1024;
/// With so many rows, a product no longer waits for weights that come from farther away.
constexpr Index busy_rows = 8;

/// One matrix for each direction and gate, all cut into the same panels of units.
struct GateWeights {
  Packing packing;
  /// Null if the weights are computed.
  Tensor packed;

  Address plan(Planner& planner, std::size_t input) const {
    return packed ? planner.constant(packed).address : packing.plan(planner, planner.dense_input(input).address);
  }
};

std::vector<Index> multiples(Index count, Index stride) {
  std::vector<Index> offsets(count);
  for (Index index = 0; index < count; ++index) offsets[index] = index * stride;
  return offsets;
}

/// Groups never wait for each other, so they are the first choice, unless each would stream all the weights.
void share_out(RecurrentStep& step, Planner& planner) {
  const Index batch = step.y.shape[0];
  const Index directions = step.y.shape[1];
  const Index weights = step.gate_count * step.units() * step.units();
  Index slices = std::min(batch, planner.threads() / std::gcd<Index>(planner.threads(), directions));
  const bool has_enough =
      slices * directions >= planner.threads() && (weights <= cached_weights || batch / slices >= busy_rows);
  step.shares_steps =
      !has_enough && batch * weights >= least_shared_macs && step.panels.count() > slices * directions / 2;
  if (step.shares_steps) slices = 1;

  const Index most_rows = ceil_div(batch, slices);
  const Index steps = std::max<Index>(step.steps(), 1);
  step.chunk_steps = ceil_div(steps, ceil_div(steps, ceil_div(chunk_rows, most_rows)));
  for (Index index = 0; index < directions * slices; ++index) {
    const Index direction = index / slices;
    const Index first = batch * (index % slices) / slices;
    SequenceGroup group{direction, direction == 1 || planner.attributes().text("direction") == "reverse", first,
                        batch * (index % slices + 1) / slices - first};
    for (Index row = 0; row < step.chunk_steps * group.rows; ++row) {
      group.x_offsets.push_back(row / group.rows * step.x.strides[1] + (first + row % group.rows) * step.x.strides[0]);
    }
    step.groups.push_back(std::move(group));
  }
  const Index groups = std::ssize(step.groups);
  step.sums =
      planner.temporary(f32, {groups, step.chunk_steps * most_rows, step.gate_count * step.width()}, row_major(3));
  step.states = planner.temporary(f32, {groups, 3, most_rows, step.width()}, row_major(4));
  step.x_depth = multiples(step.features(), step.x.strides[2]);
  step.state_depth = multiples(step.units(), 1);
  step.state_rows = multiples(most_rows, step.width());
}

GateRow describe_gates(const Layer& layer) {
  GateRow gates{.step = layer.op == &ops::LSTMSequence ? GateStep::lstm : GateStep::rnn,
                .clip = static_cast<float>(layer.attributes.real("clip"))};
  if (layer.op == &ops::GRUSequence) {
    gates.step = layer.attributes.flag("linear_before_reset") ? GateStep::gru_after_product : GateStep::gru_after_reset;
  }
  std::ranges::copy(gate_activations(layer.attributes), gates.activations.begin());
  return gates;
}

View with_contiguous_rows(Planner& planner, const View& view) {
  return view.is_contiguous(2) ? view : planner.arranged(view, Layout::dense(row_major(3)));
}

void plan_recurrent(Planner& planner, const GateWeights& weights, const GateWeights& recurrent_weights) {
  const Layer& layer = planner.layer();
  const std::size_t states = layer.outputs.size() - 1;
  const View x = with_contiguous_rows(planner, planner.input(0));
  // Directions lie side by side, as the next layer reads them.
  const bool is_time_major = x.strides[1] > x.strides[0];
  RecurrentStep step{.gates = describe_gates(layer),
                     .gate_count = std::ssize(weights.packing.starts) / planner.output_shape()[1],
                     .panels = weights.packing.panels,
                     .x = x,
                     .y = planner.output(Layout::matrix(is_time_major ? Order{2, 0, 1, 3} : Order{0, 2, 1, 3})),
                     .lengths = planner.input(states + 1),
                     .weights = weights.plan(planner, states + 2),
                     .recurrent_weights = recurrent_weights.plan(planner, states + 3),
                     .biases = planner.dense_input(states + 4).address};
  for (std::size_t state = 1; state <= states; ++state) {
    step.first_states.push_back(with_contiguous_rows(planner, planner.input(state)));
    step.last_states.push_back(planner.output(Layout::matrix({1, 0, 2}), state));
  }
  share_out(step, planner);
  const std::size_t table_bytes = (step.features() + step.units() + step.groups.size() * chunk_rows) * sizeof(Index);
  planner.add_step("recurrent", std::move(step), planner.macs(), table_bytes);
}

GateWeights pack_gates(Value weights, const Panels& panels, const Compilation& compilation) {
  const Shape shape = to_shape(weights.shape());
  const Index matrix_size = panels.total_columns() * shape[2];
  Packing packing{{shape[2], 1, shape[2]}, panels, multiples(element_count(shape) / matrix_size, matrix_size)};
  Tensor packed = weights.known() ? packing.pack(weights.known(), compilation) : Tensor();
  return {std::move(packing), std::move(packed)};
}

}  // namespace

std::optional<Kernel> select_recurrent(const Node& node, const Compilation& compilation) {
  if (!node.is(ops::LSTMSequence) && !node.is(ops::GRUSequence) && !node.is(ops::RNNSequence)) return std::nullopt;
  const std::size_t first = node.inputs.size() - 3;
  const ElementType length_type = node.inputs[first - 1].type();
  const bool has_weights =
      element_count(node.inputs[first].shape()).value_or(0) > 0 && is_static(node.inputs[first + 1].shape());
  if (node.output().type() != f32 || (length_type != i32 && length_type != i64) || !has_weights) return std::nullopt;

  const Panels panels(node.attributes.integer("hidden_size"), compilation.threads);
  Kernel kernel{[weights = pack_gates(node.inputs[first], panels, compilation),
                 recurrent_weights = pack_gates(node.inputs[first + 1], panels, compilation)](Planner& planner) {
    plan_recurrent(planner, weights, recurrent_weights);
  }};
  if (node.inputs[first].known()) kernel.packed_input = first;
  if (node.inputs[first + 1].known()) kernel.second_packed_input = first + 1;
  return kernel;
}

}  // namespace tercet::cpu

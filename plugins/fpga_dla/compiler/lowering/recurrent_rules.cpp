// LSTM, GRU and plain recurrent layers, as a few sweeps for each step.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "plugins/fpga_dla/compiler/compiler.hpp"
#include "plugins/fpga_dla/compiler/lowering/cells.hpp"
#include "plugins/fpga_dla/compiler/lowering/rules.hpp"
#include "plugins/fpga_dla/compiler/lowering/sequences.hpp"
#include "tercet/plugin/axes.hpp"
#include "tercet/plugin/ops.hpp"
#include "tercet/plugin/recurrent.hpp"

namespace tercet::fpga {
namespace {

/// Steps are unrolled, so a program grows with them.
constexpr std::int64_t most_steps = 1 << 15;

std::int64_t directions_of(const Node& node) { return node.output().shape()[1].value(); }

/// Whether the lengths are those of x, as far as is known yet.
bool has_full_lengths(const Node& node, bool is_placed) {
  const Value lengths = node.inputs[node.outputs.size()];
  const Dim steps = node.inputs[0].shape()[1];
  if (lengths.known()) {
    return std::ranges::all_of(to_integers(lengths.known()), [&](std::int64_t length) { return steps == length; });
  }
  if (is_placed) return true;
  // A size of some tensor, which is checked once it is known.
  const std::array moving{&ops::Broadcast, &ops::Convert, &ops::Gather,   &ops::Reshape,
                          &ops::Slice,     &ops::Squeeze, &ops::Unsqueeze};
  Value source = lengths;
  while (std::ranges::count(moving, source.node->op) > 0) source = source.node->inputs[0];
  return source.known() || source.node->is(ops::ShapeOf);
}

bool has_usual_activations(const Node& node) {
  const std::vector<GateActivation> activations = gate_activations(node.attributes);
  const bool has_gates = !node.is(ops::RNNSequence);
  return (!has_gates || activations.front() == GateActivation::sigmoid) &&
         std::all_of(activations.begin() + has_gates, activations.end(),
                     [](GateActivation activation) { return activation == GateActivation::tanh; });
}

void copy_columns(SweepBuilder& builder, const FeatureMap& from, Axis columns, FeatureMap to) {
  Sweep sweep = builder.copy_sweep(to, to);
  sweep.input = from.view;
  sweep.columns = columns;
  builder.add(std::move(sweep), to);
}

/// Runs the cell over x in runs of steps, each of which is copied beside the states and its results out again.
void run_direction(SweepBuilder& builder, Cell& cell, const FeatureMap& x, bool backward, const FeatureMap& y) {
  const std::int64_t steps = x.view.width;
  for (std::int64_t done = 0; done < steps; done += cell.longest_run()) {
    const std::int64_t count = std::min(cell.longest_run(), steps - done);
    const std::int64_t first = backward ? steps - done - count : done;
    const std::int64_t turn = backward ? -1 : 1;
    copy_columns(builder, x,
                 {.count = count, .start = first, .output_start = backward ? count - 1 : 0, .output_step = turn},
                 cell.inputs());
    for (std::int64_t column = 0; column < count; ++column) cell.step(column);
    copy_columns(
        builder, cell.hidden(),
        {.count = count, .start = 1, .output_start = backward ? first + count - 1 : first, .output_step = turn}, y);
    copy_columns(builder, cell.hidden(), {.start = count}, cell.hidden());
  }
}

Held lower_recurrent(Lowering& lowering, const Node& node) {
  const FeatureMap x = read_sequence(lowering, node.inputs[0]);
  if (const std::optional<std::size_t> port = lowering.held(node.inputs[node.outputs.size()]).port) {
    lowering.graph.full_lengths.push_back({*port, x.view.width});
  }
  const std::int64_t units = node.attributes.integer("hidden_size");
  const std::int64_t directions = directions_of(node);
  const Ints own_lanes = lowering.dense_lanes(units);
  Ints lanes;
  for (std::int64_t direction = 0; direction < directions; ++direction) {
    for (const std::int64_t unit : own_lanes) lanes.push_back(unit < 0 ? -1 : direction * units + unit);
  }
  std::vector<FeatureMap> firsts;
  std::vector<FeatureMap> results{lowering.create({x.images, directions * units, 1, x.view.width}, lanes)};
  for (std::size_t state = 1; state < node.outputs.size(); ++state) {
    firsts.push_back(read_state(lowering, node.inputs[state], lanes));
    results.push_back(lowering.create({x.images, directions * units}, lanes));
  }

  for (std::int64_t direction = 0; direction < directions; ++direction) {
    const auto own_part = [&](FeatureMap whole) {
      whole.view.first_block += direction * std::ssize(own_lanes) / lowering.architecture.c_vec;
      whole.lanes = own_lanes;
      return whole;
    };
    Cell cell(lowering, node, direction, x);
    const std::vector<FeatureMap> states = cell.states();
    for (std::size_t state = 0; state < states.size(); ++state) {
      copy_columns(lowering, own_part(firsts[state]), {}, states[state]);
    }
    run_direction(lowering, cell, x, direction == 1 || node.attributes.text("direction") == "reverse",
                  own_part(results[0]));
    for (std::size_t state = 0; state < states.size(); ++state) {
      if (lowering.readers().is_used(node.output(state + 1))) {
        copy_columns(lowering, states[state], {}, own_part(results[state + 1]));
      }
    }
  }
  for (std::size_t port = 0; port < results.size(); ++port) {
    results[port].ready = lowering.graph.sweeps.size();
    lowering.hold(node.output(port), Held::of(results[port]));
  }
  return Held::of(results[0]);
}

}  // namespace

std::string recurrent_refusal(const Scene& scene, const Node& node) {
  const Architecture& architecture = scene.architecture;
  const bool has_blocks = architecture.has_activation && architecture.has_eltwise && architecture.has_pool;
  if (!architecture.has_recurrent) return block_refusal(false, "recurrent");
  if (!has_blocks || architecture.is_binary())
    return "it needs the activation, eltwise and pool blocks, and multipliers";
  const Value x = node.inputs[0];
  if (x.type() != f32) return fmt::format("the overlay does not compute in {}", to_string(x.type()));
  if (x.known() || !x.shape()[2].known() || std::ranges::count(x.shape(), Dim(0)) > 0) {
    return "its input must be computed and not empty, with a known number of features";
  }
  if (x.shape()[1].value_or(1) > most_steps) return fmt::format("the overlay takes up to {} steps", most_steps);
  if (!has_usual_activations(node) || node.attributes.real("clip") > 0) {
    return "the overlay has sigmoid for the gates and tanh for the rest, with no clip";
  }
  if (!has_full_lengths(node, scene.is_placed)) return "every sequence must take all the steps";
  for (const Value weights : std::span(node.inputs).last(3)) {
    if (!weights.known()) return "its weights must be constant";
  }
  const CellSize size = size_of_cell(architecture, node);
  if (size.longest_sum > architecture.filter_slots() || size.words > architecture.buffer_words / 2) {
    return "one step is too large for this image's buffers";
  }
  return "";
}

double resident_share(const Architecture& architecture, const Node& node) {
  if (!is_recurrent(node) || !architecture.has_recurrent || !node.inputs[0].shape()[2].known()) return 0;
  const double share = static_cast<double>(directions_of(node) * size_of_cell(architecture, node).filter_slots) /
                       architecture.filter_slots();
  return share <= 1 ? share : 0;
}

std::vector<Rule> recurrent_rules() {
  const auto refusal = [](const Architecture&, const Node& node) {
    std::string reason;
    for (std::size_t place = 1; place < node.inputs.size() && reason.empty(); ++place) {
      const bool is_state = place < node.outputs.size();
      if (place == node.outputs.size() || !node.inputs[place].known()) continue;
      reason = constant_refusal(node.inputs[place], is_state ? "its first state" : "its weights", largest_feature);
    }
    return reason;
  };
  return {{{&ops::LSTMSequence, &ops::GRUSequence, &ops::RNNSequence}, refusal, lower_recurrent}};
}

}  // namespace tercet::fpga

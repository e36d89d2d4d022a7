// LSTM, GRU and RNN over whole sequences. The products with the input are made for many steps at once. Each step then
// adds the products with the state and applies the gates, one panel of units at a time.
#include "tercet/plugin/recurrent.hpp"

#include <algorithm>
#include <numeric>

#include "plugins/cpu/layers/panels.hpp"
#include "plugins/cpu/simd/gates.hpp"
#include "plugins/cpu/simd/gemm.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet::cpu {
namespace {

/// The products with the input are made for about so many rows at once, so that they stay in cache.
constexpr Index chunk_rows = 96;
/// Fewer multiply-accumulates are not worth handing to another thread and waiting for it.
constexpr Index least_shared_macs = 96 * 1024;
/// A shorter sum costs less than fetching it from the core that made it.
constexpr Index least_shared_features = 192;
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

/// Sequences that run together, in one direction.
struct Group {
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

  std::vector<Group> groups{};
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

class GroupRun {
 public:
  GroupRun(const RecurrentStep& step, const Frame& frame, Index index, Index threads)
      : step_(step),
        frame_(frame),
        group_(step.groups[index]),
        threads_(threads),
        width_(step.width()),
        sums_(frame.at(step.sums.address) + index * step.sums.strides[0]),
        h_(frame.at(step.states.address) + index * step.states.strides[0]),
        next_h_(h_ + step.states.strides[1]),
        extra_(next_h_ + step.states.strides[1]) {}

  void run() {
    const Index steps = start();
    for (Index done = 0; done < steps; done += step_.chunk_steps) {
      const Index count = std::min(step_.chunk_steps, steps - done);
      const Index first = group_.backward ? steps - done - count : done;
      project(first, count);
      for (Index turn = 0; turn < count; ++turn) {
        const Index place = group_.backward ? count - 1 - turn : turn;
        advance(first + place, sums_ + place * group_.rows * step_.gate_count * width_);
      }
    }
    for (std::size_t state = 0; state < step_.last_states.size(); ++state) {
      for (Index row = 0; row < group_.rows; ++row) {
        std::copy_n((state == 0 ? h_ : extra_) + row * width_, step_.units(), row_of(step_.last_states[state], row));
      }
    }
  }

 private:
  float* row_of(const View& view, Index row) const {
    return frame_.at(view.address) + (group_.first + row) * view.strides[0] + group_.direction * view.strides[1];
  }
  float* y_at(Index row, Index time) const { return row_of(step_.y, row) + time * step_.y.strides[2]; }

  Index length_of(Index row) const {
    const View& lengths = step_.lengths;
    const Index place = (group_.first + row) * lengths.strides[0];
    return lengths.type == i32 ? frame_.at<std::int32_t>(lengths.address)[place]
                               : frame_.at<Index>(lengths.address)[place];
  }

  /// Loads the states, clears the outputs past each length, and gives the longest.
  Index start() {
    std::fill_n(h_, step_.states.strides[0], 0.F);
    Index longest = 0;
    for (Index row = 0; row < group_.rows; ++row) {
      const Index length = length_of(row);
      if (length < 0 || length > step_.steps())
        fail("a sequence has length {}, but there are {} steps", length, step_.steps());
      longest = std::max(longest, length);
      for (Index time = length; time < step_.steps(); ++time) std::fill_n(y_at(row, time), step_.units(), 0.F);
      for (std::size_t state = 0; state < step_.first_states.size(); ++state) {
        std::copy_n(row_of(step_.first_states[state], row), step_.units(), (state == 0 ? h_ : extra_) + row * width_);
      }
    }
    return longest;
  }

  /// A thread always has the same panels. It takes them in the other order each time, so that it starts on the
  /// weights that are still in its cache.
  template <class Work>
  void for_panels(bool is_shared, const Work& work) {
    const Index panels = step_.panels.count();
    const Index parts = is_shared ? std::min(threads_, panels) : 1;
    frame_.workers.for_each(parts, [&](Index part, int /*worker*/) {
      const Index begin = panels * part / parts;
      const Index end = panels * (part + 1) / parts;
      for (Index panel = begin; panel < end; ++panel) work(descends_ ? begin + end - 1 - panel : panel);
    });
    descends_ = !descends_;
  }

  const float* panel_of(Address weights, Index depth, Index gate, Index panel) const {
    const Index matrix = group_.direction * step_.gate_count + gate;
    return frame_.at(weights) + (matrix * width_ + step_.panels.first_column(panel)) * depth;
  }

  const float* biases_of(Index block, Index panel) const {
    const Index blocks = step_.gate_count + (step_.gates.step == GateStep::gru_after_product ? 1 : 0);
    return frame_.at(step_.biases) + (group_.direction * blocks + block) * step_.units() +
           step_.panels.first_column(panel);
  }

  void project(Index first, Index count) {
    const Index rows = count * group_.rows;
    const Index stride = step_.gate_count * width_;
    const float* const x = frame_.at(step_.x.address) + first * step_.x.strides[1];
    for_panels(step_.shares_steps ||
                   (step_.features() >= least_shared_features && rows * stride * step_.features() >= least_shared_macs),
               [&](Index panel) {
                 for (Index gate = 0; gate < step_.gate_count; ++gate) {
                   multiply_panel({.a = x,
                                   .row_offsets = group_.x_offsets.data(),
                                   .depth_offsets = step_.x_depth.data(),
                                   .b = panel_of(step_.weights, step_.features(), gate, panel),
                                   .c = sums_ + gate * width_ + step_.panels.first_column(panel),
                                   .c_stride = stride,
                                   .rows = rows,
                                   .columns = step_.panels.columns(panel),
                                   .depth = step_.features(),
                                   .finish = {.bias = biases_of(gate, panel)}});
                 }
               });
  }

  /// Adds a gate's product with `state` to the sums, or else leaves it where the reset gate finds it.
  void recur(const float* state, Index gate, Index panel, float* sums) const {
    const bool is_apart = gate == 2 && step_.gates.step == GateStep::gru_after_product;
    multiply_panel({.a = state,
                    .row_offsets = step_.state_rows.data(),
                    .depth_offsets = step_.state_depth.data(),
                    .b = panel_of(step_.recurrent_weights, step_.units(), gate, panel),
                    .c = (is_apart ? extra_ : sums + gate * width_) + step_.panels.first_column(panel),
                    .c_stride = is_apart ? width_ : step_.gate_count * width_,
                    .rows = group_.rows,
                    .columns = step_.panels.columns(panel),
                    .depth = step_.units(),
                    .accumulate = !is_apart,
                    .finish = {.bias = is_apart ? biases_of(3, panel) : nullptr}});
  }

  /// A sequence that has no such step keeps its state.
  void open_gates(GateStep kind, Index time, Index panel, const float* sums) const {
    const Index column = step_.panels.first_column(panel);
    GateRow gates = step_.gates;
    gates.step = kind;
    gates.gate_stride = width_;
    gates.units = step_.panels.columns(panel);
    for (Index row = 0; row < group_.rows; ++row) {
      const Index place = row * width_ + column;
      if (time >= length_of(row)) {
        std::copy_n(h_ + place, gates.units, next_h_ + place);
        continue;
      }
      gates.sums = sums + row * step_.gate_count * width_ + column;
      gates.h = h_ + place;
      gates.next_h = next_h_ + place;
      gates.extra = extra_ + place;
      gates.y = y_at(row, time) + column;
      apply_gates(gates);
    }
  }

  void advance(Index time, float* sums) {
    const auto phase = [&](GateStep kind, const float* state, Index first_gate, Index end_gate) {
      for_panels(step_.shares_steps, [&](Index panel) {
        for (Index gate = first_gate; gate < end_gate; ++gate) {
          recur(state, descends_ ? first_gate + end_gate - 1 - gate : gate, panel, sums);
        }
        open_gates(kind, time, panel, sums);
      });
    };
    if (step_.gates.step == GateStep::gru_after_reset) {
      phase(GateStep::gru_reset, h_, 0, 2);
      phase(GateStep::gru_after_reset, extra_, 2, 3);
    } else {
      phase(step_.gates.step, h_, 0, step_.gate_count);
    }
    std::swap(h_, next_h_);
  }

  const RecurrentStep& step_;
  const Frame& frame_;
  const Group& group_;
  Index threads_;
  Index width_;
  float* sums_;
  float* h_;
  float* next_h_;
  float* extra_;
  bool descends_ = false;
};

void RecurrentStep::operator()(const Frame& frame) const {
  const bool shares_groups =
      !shares_steps && groups.size() > 1 && y.size() * gate_count * (features() + units()) >= least_shared_macs;
  if (shares_groups) {
    frame.workers.for_each(std::ssize(groups), [&](Index index, int) { GroupRun(*this, frame, index, 1).run(); });
    return;
  }
  for (Index index = 0; index < std::ssize(groups); ++index) GroupRun(*this, frame, index, frame.workers.count()).run();
}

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
    Group group{direction, direction == 1 || planner.attributes().text("direction") == "reverse", first,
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

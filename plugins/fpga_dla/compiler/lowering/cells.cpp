#include "plugins/fpga_dla/compiler/lowering/cells.hpp"

#include <algorithm>
#include <cmath>

#include "plugins/fpga_dla/compiler/lowering/fusion.hpp"
#include "tercet/plugin/axes.hpp"
#include "tercet/plugin/recurrent.hpp"

namespace tercet::fpga {
namespace {

// The parts of the work storage, each of which has a value for every unit. The operands that turn tanh into gates
// come first.
namespace lstm {
constexpr int cell = 4, candidate = 5, forget = 6, output = 8, kept = 9, added = 10, parts = 11;
}
namespace gru {
constexpr int update = 2, reset = 3, difference = 4, parts = 5;
}

bool resets_product(const Node& node) {
  return node.is(ops::GRUSequence) && node.attributes.flag("linear_before_reset");
}

std::int64_t work_parts(const Node& node) { return node.is(ops::LSTMSequence) ? lstm::parts : gru::parts; }

const Lanes& tanh_entries() {
  // Never destroyed: a request may still be planning while the process exits.
  static const Lanes& entries = *new Lanes([] {
    Reals values = table_points();
    for (double& value : values) value = std::tanh(value);
    return table_entries_for(values);
  }());
  return entries;
}

}  // namespace

CellSize size_of_cell(const Architecture& architecture, const Node& node) {
  const std::int64_t inputs = ceil_div(node.inputs[0].shape()[2].value(), architecture.c_vec);
  const std::int64_t units = ceil_div(node.attributes.integer("hidden_size"), architecture.c_vec);
  const auto slots = [&](std::int64_t depth) { return round_up(depth, architecture.tile_slots); };
  const std::int64_t both = slots(inputs + units);
  const std::int64_t gates = node.is(ops::LSTMSequence) ? 4 : node.is(ops::GRUSequence) ? 3 : 1;
  const std::int64_t last_gate = resets_product(node) ? slots(inputs) + slots(units) : both;
  return {units * ((gates - 1) * both + last_gate), both, inputs + (1 + gates) * units};
}

Cell::Cell(SweepBuilder& builder, const Node& node, std::int64_t direction, const FeatureMap& x)
    : builder_(builder),
      node_(node),
      direction_(direction),
      unit_lanes_(builder.dense_lanes(node.attributes.integer("hidden_size"))),
      unit_blocks_(std::ssize(unit_lanes_) / builder.architecture.c_vec),
      tanh_(builder.shared_table(tanh_entries())) {
  const auto create = [&](std::int64_t blocks, std::int64_t columns) {
    FeatureMap map = builder.create({x.images, 1, 1, columns}, Ints(blocks * builder.architecture.c_vec));
    map.lanes = unit_lanes_;
    return map;
  };
  // The hidden state, the input, and for a GRU the state after its reset gate.
  const bool has_reset_state = node.is(ops::GRUSequence) && !resets_product(node);
  const std::int64_t blocks = (has_reset_state ? 2 : 1) * unit_blocks_ + builder.blocks_of(x);
  // With an odd number of columns, neighbouring blocks lie in different banks.
  const std::int64_t room = builder.architecture.buffer_words / 4 / (blocks * x.images);
  hidden_ = inputs_ = create(blocks, std::clamp<std::int64_t>(room, 2, x.view.width + 1) | 1);
  inputs_.view.first_block = unit_blocks_;
  inputs_.lanes = x.lanes;
  work_ = create(work_parts(node) * unit_blocks_, 1);
  if (node.is(ops::LSTMSequence)) fill_offsets({0, 1, 1, 1});
  if (node.is(ops::GRUSequence)) fill_offsets({-1, 1});
}

std::vector<FeatureMap> Cell::states() const {
  if (!node_.is(ops::LSTMSequence)) return {hidden_};
  FeatureMap cell = work_;
  cell.view = work(lstm::cell).view;
  return {hidden_, cell};
}

Cell::Place Cell::work(std::int64_t part) const { return {{work_.view.storage, part * unit_blocks_}}; }

void Cell::fill_offsets(const Reals& offsets) {
  Tensor values(f32, {std::ssize(offsets)});
  std::ranges::copy(offsets, values.data<float>().begin());
  Ints lanes;
  for (std::int64_t part = 0; part < std::ssize(offsets); ++part) {
    for (const std::int64_t unit : unit_lanes_) lanes.push_back(unit < 0 ? -1 : part);
  }
  pass({builder_.from_constant(values, {.channels = std::ssize(offsets)}, lanes).view}, std::ssize(offsets), {},
       work(0));
}

Sweep Cell::sweep_of(Place from, std::int64_t parts, const Tail& tail, Place to) const {
  Sweep sweep{.pass = builder_.pass,
              .blocks = parts * unit_blocks_,
              .images = work_.images,
              .columns = {.start = from.column, .output_start = to.column, .operand_start = tail.operand.column},
              .input = from.view,
              .output = to.view,
              .crossbar = {.eltwise = tail.eltwise}};
  if (tail.eltwise != Eltwise::bypass) sweep.operand = tail.operand.view;
  if (tail.tanh) {
    sweep.crossbar.activation = Activation::table;
    sweep.table = tanh_;
  }
  if (tail.halves) set_pool(sweep.crossbar, Pool::sum, 1, 0.5);
  return sweep;
}

void Cell::pass(Place from, std::int64_t parts, const Tail& tail, Place to) {
  builder_.graph.sweeps.push_back(sweep_of(from, parts, tail, to));
}

void Cell::multiply(Place from, Reads reads, const std::vector<Gate>& gates, const Tail& tail, Place to) {
  std::vector<Sweep>& sweeps = builder_.graph.sweeps;
  Sweep& sweep = sweeps.emplace_back(sweep_of(from, std::ssize(gates), tail, to));
  sweep.mode = Mode::direct;
  sweep.block_step = 0;
  sweep.depth = (reads != Reads::input ? unit_blocks_ : 0) + (reads != Reads::hidden ? builder_.blocks_of(inputs_) : 0);
  const bool is_first = products_ == first_products_.size();
  if (is_first) first_products_.push_back(sweeps.size() - 1);
  sweep.weights_of = first_products_[products_++];
  if (!is_first) return;

  const std::span<const Value> constants = std::span(node_.inputs).last(3);
  const Shape shape = constants[0].known().shape();
  const std::int64_t features = shape[2];
  const std::int64_t units = node_.attributes.integer("hidden_size");
  sweep.kernel = {.values = constants[0].known(),
                  .outputs = shape[0] * shape[1],
                  .inputs = features + units,
                  .output_stride = features,
                  .input_stride = 1,
                  .state_values = constants[1].known()};
  const auto add_inputs = [&](const Ints& lanes, std::int64_t first) {
    for (const std::int64_t channel : lanes) sweep.input_lanes.push_back({channel < 0 ? -1 : first + channel});
  };
  if (reads == Reads::hidden_then_input || reads == Reads::hidden) add_inputs(unit_lanes_, features);
  if (reads != Reads::hidden) add_inputs(inputs_.lanes, 0);
  if (reads == Reads::input_then_hidden) add_inputs(unit_lanes_, features);

  const Tensor& all_biases = constants[2].known();
  const float* biases = &all_biases.data<float>()[direction_ * all_biases.shape()[1]];
  for (const Gate& gate : gates) {
    for (const std::int64_t unit : unit_lanes_) {
      sweep.output_lanes.push_back(unit < 0 ? OutputLane{}
                                            : OutputLane{direction_ * shape[1] + gate.weights * units + unit,
                                                         gate.scale, gate.scale * biases[gate.biases * units + unit]});
    }
  }
}

void Cell::step(std::int64_t column) {
  products_ = 0;
  const Place h{hidden_.view, column};
  const Place next{hidden_.view, column + 1};
  if (node_.is(ops::LSTMSequence)) {
    lstm_step(h, next);
  } else if (node_.is(ops::GRUSequence)) {
    gru_step(h, next);
  } else {
    multiply(h, Reads::hidden_then_input, {{0, 0, 1}}, {.tanh = true}, next);
  }
}

// The cell and the candidate lie side by side, and so do the two gates that multiply them.
void Cell::lstm_step(Place h, Place next) {
  using namespace lstm;
  multiply(h, Reads::hidden_then_input, {{2, 2, 1}, {0, 0, 0.5}, {1, 1, 0.5}, {3, 3, 0.5}},
           {true, Eltwise::add, work(0)}, work(candidate));
  pass(work(forget), 2, {false, Eltwise::multiply, work(cell), true}, work(kept));
  pass(work(kept), 1, {false, Eltwise::add, work(added)}, work(cell));
  pass(work(cell), 1, {true, Eltwise::multiply, work(output), true}, next);
}

// With the update gate z and the candidate n, the next state is h + (z - 1) (h - n), so the candidate's sum is negated.
void Cell::gru_step(Place h, Place next) {
  using namespace gru;
  multiply(h, Reads::hidden_then_input, {{0, 0, 0.5}, {1, 1, 0.5}}, {true, Eltwise::add, work(0)}, work(update));
  const Place x{inputs_.view, h.column};
  const Tail plus_state{true, Eltwise::add, h};
  if (resets_product(node_)) {
    multiply(h, Reads::hidden, {{2, 3, -0.5}}, {false, Eltwise::multiply, work(reset)}, work(difference));
    multiply(x, Reads::input, {{2, 2, -1}}, {false, Eltwise::add, work(difference)}, work(reset));
    pass(work(reset), 1, plus_state, work(difference));
  } else {
    Place reset_state = x;
    reset_state.view.first_block += builder_.blocks_of(inputs_);
    pass(h, 1, {false, Eltwise::multiply, work(reset), true}, reset_state);
    multiply(x, Reads::input_then_hidden, {{2, 2, -1}}, plus_state, work(difference));
  }
  pass(work(difference), 1, {false, Eltwise::multiply, work(update), true}, work(reset));
  pass(work(reset), 1, {false, Eltwise::add, h}, next);
}

}  // namespace tercet::fpga

#include "plugins/fpga_dla/compiler/lowering/lowering.hpp"

#include <algorithm>

#include "plugins/fpga_dla/compiler/filter.hpp"
#include "plugins/fpga_dla/compiler/lowering/reshaping.hpp"
#include "plugins/fpga_dla/compiler/lowering/rules.hpp"
#include "plugins/fpga_dla/compiler/lowering/sequences.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/movement.hpp"
#include "tercet/plugin/ops.hpp"

namespace tercet::fpga {
namespace {

/// The kernel's name for layers that only change how data is seen.
constexpr std::string_view view_kernel = "view";

Layout plain_layout(const Extent& extent, const Ints& channels) {
  Layout layout{.extent = extent, .rows = extent.height, .columns = extent.width};
  for (const std::int64_t channel : channels) layout.lanes.push_back({channel});
  return layout;
}

/// The host reads an output in any extent, so its first axes may share the lanes until they fill a word.
Extent output_extent(const Shape& shape, std::int64_t c_vec) {
  Extent extent{.images = shape[0]};
  for (const std::int64_t size : std::span(shape).subspan(1)) {
    (extent.channels < c_vec ? extent.channels : extent.width) *= size;
  }
  return extent;
}

}  // namespace

Extent extent_of(const Shape& shape) {
  if (shape.size() == 2) return {shape[0], shape[1]};
  return {shape[0], shape[1], element_count(Shape(shape.begin() + 2, shape.end() - 1)), shape.back()};
}

bool takes_any_arrangement(const Node& node) { return is_view_or_transpose(node) || node.is(ops::Softmax); }

Lowering::Lowering(const Architecture& target, const Graph& source, LoweredGraph& lowered)
    : SweepBuilder(target, lowered),
      source_(source),
      readers_(source),
      held_(source.value_count()),
      features_(source.value_count()) {
  for (std::size_t port = 0; port < source.inputs().size(); ++port) held_[source.inputs()[port].value.id()].port = port;
}

Held Lowering::held(Value value) const { return value.known() ? Held{.constant = value.known()} : held_[value.id()]; }

FeatureMap Lowering::features(Value value) {
  std::optional<FeatureMap>& known = features_[value.id()];
  if (known) return *known;
  const Held source = held(value);
  const Extent extent = extent_of(value);
  if (source.features) {
    known = reshaped(*this, *source.features, extent);
  } else if (!source.pieces.empty()) {
    known = with_few_holes(*this, gathered(*this, source.pieces, extent));
  } else if (source.port) {
    known = from_input(*source.port, plain_layout(extent, dense_lanes(extent.channels)));
    graph.inputs.back().layout.is_channels_last = source.is_channels_last;
    if (source.shift) known = shifted(*this, *known, graph.inputs.back().layout, *source.shift);
  } else {
    known = from_constant(source.constant, extent, dense_lanes(extent.channels));
  }
  if (readers_.only(value) == nullptr) known->writers.clear();
  return *known;
}

std::vector<Arrangement> Lowering::pieces(Value value) {
  const Held source = held(value);
  if (!source.pieces.empty()) return source.pieces;
  return {Arrangement::of(source.features && architecture.has_permute ? *source.features : features(value))};
}

/// Moves what is still to be moved, in the pass of the value's own layer, unless its one reader can do better.
void Lowering::settle(Value value) {
  Held& x = held_[value.id()];
  const Node* reader = readers_.only(value);
  if (x.is_channels_last) {
    if (reader == nullptr || !(reader->is(ops::Convolution) || reader->is(ops::Add) || reader->is(ops::Subtract))) {
      x = Held::of(features(value));
    }
    return;
  }
  const bool may_wait = reader != nullptr && (takes_any_arrangement(*reader) || reader->is(ops::Concat));
  if (x.pieces.empty() || (architecture.has_permute && may_wait)) return;
  if (architecture.has_permute && readers_.of(value).empty()) {
    x = Held::of(gathered(*this, x.pieces, output_extent(to_shape(value.shape()), architecture.c_vec)));
  } else {
    x = Held::of(features(value));
  }
}

void Lowering::add_node(const Node& node) {
  if (node.is(ops::Parameter) || node.output().known() || is_empty(node.output())) return;
  if (const std::string reason = refusal(scene(), node); !reason.empty()) fail("{}", reason);
  pass = graph.passes.size();
  const std::size_t sweeps_before = graph.sweeps.size();
  const bool moves_nothing = is_sequence_view(scene(), node);
  Held& result = held_[node.output().id()] =
      moves_nothing ? held(node.inputs[0]) : find_rule(*node.op)->lower(*this, node);
  if (!moves_nothing) settle(node.output());
  note_layers(node, graph.sweeps.size() > sweeps_before);
  if (result.features && readers_.only(node.output()) == nullptr) result.features->writers.clear();
}

void Lowering::note_layers(const Node& node, bool has_sweeps) {
  const std::optional<FeatureMap>& result = held_[node.output().id()].features;
  // A layer with no sweep of its own joins the pass that completes its data, if there is one.
  const bool joins = !has_sweeps && result && result->ready > 0;
  if (!joins) graph.passes.push_back({.op = std::string(node.op->name), .kernel = std::string(view_kernel)});
  Pass& owner = joins ? graph.passes[graph.sweeps[result->ready - 1].pass] : graph.passes.back();
  for (const std::string& layer : node.layers) {
    if (std::ranges::find(owner.layers, layer) == owner.layers.end()) owner.layers.push_back(layer);
  }
  owner.macs += node.macs().value();
}

ProgramOutput Lowering::output_of(Value value, std::size_t& storage) {
  if (is_empty(value)) return {};
  const std::optional<FeatureMap> sequence = sequence_output(*this, value);
  const Held source = sequence ? Held::of(*sequence) : held(value);
  if (source.constant) return {.constant = source.constant};
  if (source.port && source_.inputs()[*source.port].value.type() == value.type()) return {.input = source.port};
  FeatureMap y = source.features ? *source.features : features(value);
  const Storage::Kind kind = graph.storages[y.view.storage].kind;
  if (kind == Storage::Kind::input || kind == Storage::Kind::constant) {
    pass = graph.passes.size();
    graph.passes.push_back({value.node->layers, std::string(value.node->op->name)});
    y = copy(y, y.extent());
  }
  const View view = resolve(y.view);
  storage = view.storage;
  graph.storages[storage].kind = Storage::Kind::output;
  Layout layout = plain_layout(y.extent(), y.lanes);
  layout.address = view.first_block;
  if (sequence) order_output(scene(), value, layout);
  return {.layout = std::move(layout)};
}

void Lowering::add_outputs() {
  for (const GraphPort& output : source_.outputs()) {
    graph.outputs.push_back(output_of(output.value, graph.output_storages.emplace_back()));
  }
}

LoweredGraph lower(const Architecture& architecture, const Graph& graph) {
  LoweredGraph lowered;
  Lowering lowering(architecture, graph, lowered);
  for (const Node* node : graph.nodes()) {
    try {
      lowering.add_node(*node);
    } catch (...) {
      rethrow_with_context(describe_layer(node->name(), node->op->name));
    }
  }
  lowering.add_outputs();
  for (Sweep& sweep : lowered.sweeps) {
    sweep.input = lowering.resolve(sweep.input);
    sweep.output = lowering.resolve(sweep.output);
    if (sweep.operand) sweep.operand = lowering.resolve(*sweep.operand);
    sweep.twice = architecture.is_binary() && has_zero_weights(sweep);
  }
  return lowered;
}

}  // namespace tercet::fpga

#include "core/ir/openvino_form.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <map>
#include <utility>

#include "core/passes/bodies.hpp"
#include "core/passes/graph_copy.hpp"
#include "tercet/plugin/axes.hpp"
#include "tercet/plugin/layer_builder.hpp"
#include "tercet/plugin/ops.hpp"
#include "tercet/plugin/state.hpp"

namespace tercet::ir {
namespace {

/// A node about to be added to the new graph.
struct Draft {
  LayerBuilder build;
  std::vector<Value> inputs;
  Attributes attributes;
  /// The only output is multiplied by these.
  std::vector<Value> factors{};

  void make_scalars(std::initializer_list<std::size_t> places) {
    for (const std::size_t place : places) {
      if (place < inputs.size()) inputs[place] = build.as_scalar(inputs[place]);
    }
  }
};

/// OpenVINO needs every list in full.
void adapt_window(Draft& draft) {
  const std::size_t count = draft.inputs[0].rank() - 2;
  for (const std::string_view name : {"strides", "dilations", "pads_begin", "pads_end", "output_padding"}) {
    if (draft.attributes.find(name) == nullptr) continue;
    const bool is_unused = name.starts_with("pads") && draft.attributes.text("auto_pad") != "explicit";
    if (is_unused || draft.attributes.integers(name).empty()) {
      draft.attributes.set(name, Ints(count, name == "strides" || name == "dilations" ? 1 : 0));
    }
  }
}

/// Along one axis of a pool: the part of each window that is input, over the part that is input or pads.
Value share_of_input(const Draft& draft, std::int64_t axis) {
  const LayerBuilder& build = draft.build;
  const auto entry = [&](std::string_view name) { return build.integer(draft.attributes.integers(name)[axis - 2]); };
  const Value x = draft.inputs[0];
  const Value size = build.size(x, axis);
  const Value padded_end = build(ops::Add, {size, entry("pads_end")});
  Value stop = build(ops::Add, {build(ops::Subtract, {padded_end, entry("kernel")}), entry("strides")});
  if (draft.attributes.text("rounding_type") == "ceil_torch") stop = build(ops::Minimum, {stop, size});
  const Value start =
      build(ops::Range, {build(ops::Negative, {entry("pads_begin")}), stop, entry("strides")}, {{"output_type", i64}});
  const auto covered = [&](Value first, Value limit) {
    const Value end = build(ops::Minimum, {build(ops::Add, {start, entry("kernel")}), limit});
    return build.convert(build(ops::Maximum, {build(ops::Subtract, {end, first}), build.integer(1)}), x.type());
  };
  const Value share =
      build(ops::Divide, {covered(build(ops::Maximum, {start, build.integer(0)}), size), covered(start, padded_end)});
  return build.unsqueeze(share, axis_range(1, x.rank() - axis));
}

/// OpenVINO refuses a window larger than the padded input, though rounding up makes room for it. Rounding down with
/// longer pads is the same, where pads do not count.
void make_room(Draft& draft) {
  Attributes& attributes = draft.attributes;
  Ints pads_end = attributes.integers("pads_end");
  bool fits = true;
  for (std::size_t i = 0; i < pads_end.size(); ++i) {
    const std::int64_t step = attributes.find("dilations") != nullptr ? attributes.integers("dilations")[i] : 1;
    const std::int64_t span = (attributes.integers("kernel")[i] - 1) * step + 1;
    const Dim padded = draft.inputs[0].shape()[i + 2] + attributes.integers("pads_begin")[i] + pads_end[i];
    fits = fits && padded.value_or(span) >= span;
    pads_end[i] += attributes.integers("strides")[i] - 1;
    if (attributes.text("rounding_type") == "ceil_torch") pads_end[i] = std::min(pads_end[i], span - 1);
  }
  if (fits) return;
  attributes.set("pads_end", pads_end);
  attributes.set("auto_pad", "explicit");
  attributes.set("rounding_type", "floor");
}

/// An average that counts pads, on OpenVINO's CPU, also counts what a window that was rounded up covers past them.
/// So the average leaves the pads out, and is then scaled.
void adapt_rounding(const Node& node, Draft& draft) {
  Attributes& attributes = draft.attributes;
  if (attributes.text("rounding_type") == "floor" || attributes.text("auto_pad").starts_with("same")) return;
  const bool counts_pads = node.is(ops::AvgPool) && !attributes.flag("exclude-pad");
  const Draft original = draft;
  if (counts_pads) attributes.set("exclude-pad", true);
  make_room(draft);
  for (std::int64_t axis = 2; counts_pads && axis < node.output().rank(); ++axis) {
    const auto has_pad = [&](std::string_view name) { return original.attributes.integers(name)[axis - 2] > 0; };
    if (!has_pad("pads_begin") && !has_pad("pads_end")) continue;
    draft.factors.push_back(share_of_input(original, axis));
  }
}

/// OpenVINO's CPU cuts the bias to an integer, so any other is taken out as a factor.
void adapt_local_response(Draft& draft) {
  const double bias = draft.attributes.real("bias");
  if (bias <= 0 || bias == std::floor(bias)) return;
  draft.factors.push_back(draft.build.scalar(draft.inputs[0].type(), std::pow(bias, -draft.attributes.real("beta"))));
  draft.attributes.set("alpha", draft.attributes.real("alpha") / bias);
  draft.attributes.set("bias", 1.0);
}

/// OpenVINO also suppresses a box whose overlap equals the threshold, so it gets one just higher.
void adapt_suppression(Draft& draft) {
  draft.make_scalars({2, 3, 4});
  const LayerBuilder& build = draft.build;
  const Value scaled = build(ops::Multiply, {build.convert(draft.inputs[3], f32), build.scalar(f32, 1 + FLT_EPSILON)});
  const Value raised = build(ops::Clamp, {scaled}, {{"min", 1e-30}, {"max", 1.0}});
  draft.inputs[3] = draft.inputs[3].node->is(ops::Constant) ? build.constant(raised.known()) : raised;
}

/// Before the start of an axis. OpenVINO would drop a Slice from 0 as needless, and then refuse the GatherElements.
constexpr std::int64_t far_start = INT32_MIN;

/// Whether `x` is a cut that `adapt_gather_elements` made when the model was last saved.
bool is_earlier_cut(Value x, std::int64_t gathered) {
  const std::vector<Value>& inputs = x.node->inputs;
  if (!x.node->is(ops::Slice) || inputs.size() < 5) return false;
  if (!inputs[1].known() || !inputs[3].known() || !inputs[4].known()) return false;
  const Ints axes = normalize_axes(to_integers(inputs[4].known()), x.rank());
  return to_integers(inputs[1].known()) == Ints(axes.size(), far_start) &&
         to_integers(inputs[3].known()) == Ints(axes.size(), 1) && std::ranges::count(axes, gathered) == 0;
}

/// OpenVINO wants the data no larger than the indices on every other axis, so what is never read is cut off.
void adapt_gather_elements(Draft& draft) {
  const LayerBuilder& build = draft.build;
  Value& data = draft.inputs[0];
  const Value indices = draft.inputs[1];
  const std::int64_t gathered = normalize_axis(draft.attributes.integer("axis"), data.rank());
  if (is_earlier_cut(data, gathered)) data = data.node->inputs[0];
  Ints axes = axis_range(0, data.rank());
  std::erase_if(axes, [&](std::int64_t axis) {
    return axis == gathered || (data.shape()[axis].known() && data.shape()[axis] == indices.shape()[axis]);
  });
  if (axes.empty()) return;
  data = build(ops::Slice, {data, build.integers(Ints(axes.size(), far_start)), build.sizes(indices, axes),
                            build.integers(Ints(axes.size(), 1)), build.integers(axes)});
}

void adapt(const Node& node, Draft& draft) {
  if (node.attributes.find("auto_pad") != nullptr) adapt_window(draft);
  if (node.is(ops::MaxPool) || node.is(ops::AvgPool)) adapt_rounding(node, draft);
  if (node.is(ops::LRN)) adapt_local_response(draft);
  if (node.is(ops::NonMaxSuppression)) adapt_suppression(draft);
  if (node.is(ops::GatherElements)) adapt_gather_elements(draft);
  if (node.is(ops::ReadValue)) {
    const std::string shape = to_string(node.output().shape());
    draft.attributes.set("variable_shape", shape.substr(1, shape.size() - 2));
  }
  if (node.is(ops::Range)) draft.make_scalars({0, 1, 2});
  if (node.is(ops::CumSum)) draft.make_scalars({1});
  if (node.is(ops::ScaledDotProductAttention)) draft.make_scalars({4});
  if (node.is(ops::Pad)) draft.make_scalars({3});
  if (node.is(ops::TopK)) {
    draft.make_scalars({1});
    draft.attributes.set("stable", true);
    if (node.attributes.text("sort") == "none") draft.attributes.set("sort", "value");
  }
}

/// OpenVINO joins only pieces of size 1, so others of a known size are stacked, and merged afterwards.
bool needs_stacking(const Node& loop, std::size_t port) {
  const PartialShape& piece = loop.attributes.body("body")->outputs()[port + 1].value.shape();
  return std::cmp_greater_equal(port, loop.attributes.integer("carried")) && piece.front().value_or(1) != 1;
}

/// OpenVINO overwrites a carried value that the body hands on as another before it has read it, so it gets a copy.
Graph adapt_loop_body(const Node& loop, const Graph& body) {
  passes::GraphCopy copy(body);
  for (const Node* node : body.nodes()) copy.copy(*node);
  const Builder build(copy.graph(), loop.layers);
  for (const auto& [original, names] : body.outputs()) {
    const std::size_t place = copy.graph().outputs().size();
    Value value = copy.image(original);
    if (place > 0 && needs_stacking(loop, place - 1)) {
      value = build.unsqueeze(value, {0});
    } else if (value.node->is(ops::Parameter)) {
      value = build(value.type() == boolean ? ops::LogicalOr : ops::Maximum, {value, value});
    }
    copy.graph().add_output(names, value);
  }
  return to_openvino_form(copy.graph());
}

void copy_loop(passes::GraphCopy& copy, const Node& loop) {
  const Attributes attributes =
      passes::with_bodies_through(loop, [&](const Graph& body) { return adapt_loop_body(loop, body); });
  const Node& image = add_fitted(copy.graph(), ops::Loop, copy.inputs_of(loop), attributes, loop.layers);
  const LayerBuilder build(copy.graph(), loop.layers);
  for (Value result : outputs_of(image)) {
    const Value original = loop.output(result.port);
    if (needs_stacking(loop, result.port)) {
      const Value others = build.sizes(result, axis_range(2, result.rank()));
      result = build.reshape_to(result, build.concat({build.volume(result, {0, 1}), others}, 0));
    }
    copy.bind(original, result);
  }
}

/// A compiled model of OpenVINO's keeps the names of only one of the ports that share a tensor. So each output after
/// the first port of its tensor gets a layer of its own that changes nothing.
Graph with_separate_outputs(const Graph& source, passes::GraphCopy& copy) {
  Graph& graph = copy.graph();
  std::map<std::size_t, const GraphPort*> owners;
  for (const GraphPort& input : source.inputs()) owners.emplace(copy.image(input.value).id(), &input);
  for (const GraphPort& output : source.outputs()) {
    Value value = copy.image(output.value);
    if (owners.emplace(value.id(), &output).first->second->names != output.names) {
      value = Builder(graph, {output.names.front()})(ops::Convert, {value}, {{"destination_type", value.type()}});
    }
    graph.add_output(output.names, value);
  }
  return std::move(graph);
}

}  // namespace

Graph to_openvino_form(const Graph& graph) {
  passes::GraphCopy copy(graph);
  for (const Node* node : graph.nodes()) {
    if (node->inputs.empty()) {
      copy.copy(*node);
    } else if (node->is(ops::Loop)) {
      copy_loop(copy, *node);
    } else if (node->is(ops::If)) {
      copy.bind(*node, add_fitted(copy.graph(), *node->op, copy.inputs_of(*node),
                                  passes::with_bodies_through(*node, to_openvino_form), node->layers));
    } else if (node->is(ops::Squeeze) && node->output().rank() == node->inputs[0].rank()) {
      // To OpenVINO, no axes means all that have size 1.
      copy.bind(node->output(), copy.image(node->inputs[0]));
    } else {
      Draft draft{{copy.graph(), node->layers}, copy.inputs_of(*node), node->attributes};
      adapt(*node, draft);
      const Node* result = &draft.build.node(*node->op, draft.inputs, draft.attributes);
      for (const Value factor : draft.factors) result = &draft.build.node(ops::Multiply, {result->output(), factor});
      copy.bind(*node, *result);
    }
  }
  return with_separate_outputs(graph, copy);
}

}  // namespace tercet::ir

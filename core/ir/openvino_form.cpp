#include "core/ir/openvino_form.hpp"

#include <algorithm>
#include <cmath>

#include "tercet/plugin/axes.hpp"
#include "tercet/plugin/builder.hpp"
#include "tercet/plugin/ops.hpp"

namespace tercet::ir {
namespace {

/// A node about to be added to the new graph.
struct Draft {
  Builder build;
  std::vector<Value> inputs;
  Attributes attributes;

  void make_scalars(std::initializer_list<std::size_t> places) {
    for (const std::size_t place : places) {
      if (place < inputs.size() && inputs[place].rank() > 0) inputs[place] = build.reshape(inputs[place], {});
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

/// [L, S] with minus infinity wherever a query would see a later key.
Value causal_mask(const Builder& build, Value query, Value key) {
  const auto positions = [&](Value x) {
    const Value length = build.reshape(build.sizes(x, {-2}), {});
    return build(ops::Range, {build.integer(0), length, build.integer(1)}, {{"output_type", i64}});
  };
  const Value is_later = build(ops::Greater, {positions(key), build.unsqueeze(positions(query), {1})});
  return build(ops::Select, {is_later, build.scalar(query.type(), -HUGE_VAL), build.scalar(query.type(), 0)});
}

/// OpenVINO needs a batch axis, and ignores a mask of rank 0 and the mask of causal attention.
Value add_attention(Draft& draft, std::int64_t rank) {
  const Builder& build = draft.build;
  Value& mask = draft.inputs[3];
  const bool has_mask = mask.rank() > 0 || !mask.known() || to_reals(mask.known())[0] != 0;
  if (has_mask && draft.attributes.flag("causal")) {
    mask = build(ops::Add, {mask, causal_mask(build, draft.inputs[0], draft.inputs[1])});
    draft.attributes.set("causal", false);
  }
  for (Value& input : std::span(draft.inputs).first(has_mask ? 4 : 3)) {
    input = build.unsqueeze(input, axis_range(0, std::max<std::int64_t>(rank, 3) - input.rank()));
  }
  draft.make_scalars({4});
  return build.squeeze(build(ops::ScaledDotProductAttention, draft.inputs, draft.attributes), axis_range(0, 3 - rank));
}

/// OpenVINO also suppresses a box whose overlap equals the threshold, so it gets the next higher one.
void adapt_suppression(Draft& draft) {
  draft.make_scalars({2, 3, 4});
  Value& threshold = draft.inputs[3];
  if (!threshold.known()) return;
  const auto given = static_cast<float>(to_reals(threshold.known())[0]);
  threshold = draft.build.scalar(f32, given == 0 ? 1e-30F : std::nextafter(given, 1.0F));
}

void adapt(const Node& node, Draft& draft) {
  if (node.attributes.find("auto_pad") != nullptr) adapt_window(draft);
  if (node.is(ops::NonMaxSuppression)) adapt_suppression(draft);
  if (node.is(ops::Range)) draft.make_scalars({0, 1, 2});
  if (node.is(ops::CumSum)) draft.make_scalars({1});
  if (node.is(ops::Pad)) draft.make_scalars({3});
  if (node.is(ops::TopK)) {
    draft.make_scalars({1});
    draft.attributes.set("stable", true);
    if (node.attributes.text("sort") == "none") draft.attributes.set("sort", "value");
  }
}

/// The outputs of what stands for `node`.
std::vector<Value> add_adapted(const Node& node, Draft& draft) {
  if (node.is(ops::Constant)) return {draft.build.constant(node.outputs[0].value)};
  if (node.is(ops::ScaledDotProductAttention)) return {add_attention(draft, node.output().rank())};
  // To OpenVINO, no axes means all that have size 1.
  if (node.is(ops::Squeeze) && node.output().rank() == node.inputs[0].rank()) return {draft.inputs[0]};
  adapt(node, draft);
  const Node& added = draft.build.node(*node.op, draft.inputs, draft.attributes);
  std::vector<Value> outputs(added.outputs.size());
  for (std::size_t port = 0; port < outputs.size(); ++port) outputs[port] = added.output(port);
  return outputs;
}

}  // namespace

Graph to_openvino_form(const Graph& graph) {
  Graph result;
  std::vector<Value> values(graph.value_count());
  for (const GraphPort& input : graph.inputs()) {
    values[input.value.id()] = result.add_input(input.names, {input.value.type(), input.value.shape()});
  }
  for (const Node* node : graph.nodes()) {
    if (node->is(ops::Parameter)) continue;
    Draft draft{{result, node->layers}, node->inputs, node->attributes};
    for (Value& input : draft.inputs) input = values[input.id()];
    const std::vector<Value> outputs = add_adapted(*node, draft);
    for (std::size_t port = 0; port < outputs.size(); ++port) {
      values[node->output(port).id()] = outputs[port];
      for (const std::string& name : graph.names(node->output(port))) result.add_name(outputs[port], name);
    }
  }
  for (const GraphPort& output : graph.outputs()) result.add_output(output.names, values[output.value.id()]);
  return result;
}

}  // namespace tercet::ir

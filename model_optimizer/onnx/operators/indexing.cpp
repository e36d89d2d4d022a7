#include "model_optimizer/common/elementwise.hpp"
#include "model_optimizer/onnx/element_types.hpp"
#include "model_optimizer/onnx/operators.hpp"
#include "tercet/plugin/composites.hpp"
#include "tercet/plugin/numeric_ops.hpp"
#include "tercet/plugin/slicing.hpp"

namespace tercet::onnx {
namespace {

Outputs gather(const Layer& layer) { return {layer.build.gather(layer.input(0), layer.input(1), layer.axis(0))}; }

Outputs gather_elements(const Layer& layer) {
  return {layer.build(ops::GatherElements, layer.inputs(), {{"axis", layer.axis(0)}})};
}

Outputs gather_nd(const Layer& layer) {
  return {layer.build(ops::GatherND, layer.inputs(), {{"batch_dims", layer.integer("batch_dims", 0)}})};
}

Attributes scatter_reduction(const Layer& layer) {
  const std::string name = layer.text("reduction", "none");
  return {{"reduction", name == "add" ? "sum" : name == "mul" ? "prod" : name}};
}

Outputs scatter_elements(const Layer& layer) {
  return {layer.build(ops::ScatterElementsUpdate,
                      {layer.input(0), layer.input(1), layer.input(2), layer.build.integer(layer.axis(0))},
                      scatter_reduction(layer))};
}

Outputs scatter_nd(const Layer& layer) {
  return {layer.build(ops::ScatterNDUpdate, layer.inputs(), scatter_reduction(layer))};
}

Outputs tensor_scatter(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  const Value cache = layer.input(0);
  const Value update = layer.input(1);
  const std::int64_t axis = layer.axis(-2);
  Value places = build.positions(update, axis);
  if (const Value starts = layer.optional_list("write_indices", 2))
    places = build.add(places, build.unsqueeze(starts, axis_range(1, update.rank())));
  if (layer.text("mode", "linear") == "circular") places = build.apply(ops::FloorMod, places, build.size(cache, axis));
  const Value indices = build(ops::Broadcast, {places, build.shape_of(update)});
  return {build(ops::ScatterElementsUpdate, {cache, indices, update, build.integer(axis)})};
}

Outputs reverse_sequence(const Layer& layer) {
  return {reverse_sequences(layer.build, layer.input(0), layer.list("sequence_lens", 1), layer.integer("batch_axis", 1),
                            layer.integer("time_axis", 0))};
}

Outputs non_zero(const Layer& layer) { return {layer.build(ops::NonZero, layer.inputs(), {{"output_type", i64}})}; }

Outputs unique(const Layer& layer) {
  std::vector<Value> inputs{layer.input(0)};
  if (layer.has("axis")) inputs.push_back(layer.build.integer(layer.axis(0)));
  const Node& node = layer.build.node(ops::Unique, inputs, {{"sorted", layer.flag("sorted", true)}});
  return {node.output(0), node.output(1), node.output(2), node.output(3)};
}

Outputs compress(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  const Value kept = build.squeeze(build(ops::NonZero, {layer.input(1)}, {{"output_type", i64}}), {0});
  if (layer.has("axis")) return {build.gather(layer.input(0), kept, layer.axis(0))};
  return {build.gather(build.reshape(layer.input(0), {-1}), kept, 0)};
}

/// From opset 11, a negative index counts from the end.
Outputs one_hot_encoding(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  const Value depth = build.as_scalar(build.convert(layer.input(1), i64));
  Value indices = build.convert(layer.input(0), i64);
  if (layer.opset >= 11) indices = counted_from_front(build, indices, depth);
  const auto value = [&](std::int64_t index) { return build.gather(layer.input(2), build.integer(index), 0); };
  return {one_hot(build, indices, depth, value(1), value(0), layer.integer("axis", -1))};
}

/// The number of the diagonal that each element of a matrix is on: its column minus its row.
Value diagonals(const LayerBuilder& build, Value x) {
  if (x.rank() < 2) fail("the input must be a matrix, but has shape {}", to_string(x.shape()));
  return build.subtract(build.positions(x, -1), build.positions(x, -2));
}

Outputs triangle(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  const Value k = layer.optional_input(1) ? build.as_scalar(layer.input(1)) : build.integer(0);
  const Op& keeps = layer.flag("upper", true) ? ops::GreaterEqual : ops::LessEqual;
  return {build.select(build(keeps, {diagonals(build, layer.input(0)), k}), layer.input(0), 0.0)};
}

Outputs eye_like(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  const Value x = layer.input(0);
  if (x.rank() > 2) fail("the input must be a matrix, but has shape {}", to_string(x.shape()));
  const Value ones = build(ops::Equal, {diagonals(build, x), build.integer(layer.integer("k", 0))});
  return {build.convert(ones, layer.has("dtype") ? element_type(layer.integer("dtype")) : x.type())};
}

constexpr Operator operators[] = {
    {"Gather", gather, 2, "axis"},
    {"GatherElements", gather_elements, 2, "axis"},
    {"GatherND", gather_nd, 2, "batch_dims"},
    {"Scatter", scatter_elements, 3, "axis"},
    {"ScatterElements", scatter_elements, 3, "axis reduction=none|add|mul|min|max"},
    {"ScatterND", scatter_nd, 3, "reduction=none|add|mul|min|max"},
    {"TensorScatter", tensor_scatter, 3, "axis mode=linear|circular"},
    {"ReverseSequence", reverse_sequence, 2, "batch_axis time_axis"},
    {"NonZero", non_zero},
    {"Unique", unique, 1, "axis sorted"},
    {"Compress", compress, 2, "axis"},
    {"OneHot", one_hot_encoding, 3, "axis"},
    {"Trilu", triangle, 2, "upper"},
    {"EyeLike", eye_like, 1, "dtype=TYPE k"},
};

}  // namespace

Operators indexing_operators() { return operators; }

}  // namespace tercet::onnx

// Operators that make tensors, or change their shape and move their elements.
#include <algorithm>

#include "model_optimizer/onnx/operators.hpp"
#include "tercet/plugin/composites.hpp"

namespace tercet::onnx {
namespace {

Outputs constant(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  if (layer.has("value_int")) return {build.integer(layer.integer("value_int"))};
  if (layer.has("value_ints")) return {build.integers(layer.integers("value_ints"))};
  if (layer.has("value_float")) return {build.scalar(f32, layer.real("value_float"))};
  return {build.constant(layer.has("value_floats") ? layer.reals("value_floats") : layer.tensor("value"))};
}

Outputs constant_of_shape(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  const Value element = layer.has("value") ? build.constant(layer.tensor("value").reshaped({})) : build.scalar(f32, 0);
  return {build(ops::Broadcast, {element, layer.list("shape", 0)})};
}

Outputs range(const Layer& layer) {
  const auto bound = [&](std::size_t index) { return layer.build.as_scalar(layer.input(index)); };
  return {layer.build(ops::Range, {bound(0), bound(1), bound(2)}, {{"output_type", layer.input(0).type()}})};
}

Outputs shape(const Layer& layer) {
  const Value whole = layer.build.shape_of(layer.input(0));
  if (!layer.has("start") && !layer.has("end")) return {whole};
  return {layer.build.slice(whole, 0, layer.integer("start", 0), layer.integer("end", INT64_MAX))};
}

Outputs size(const Layer& layer) {
  const Value x = layer.input(0);
  return {layer.build.as_scalar(layer.build.volume(x, axis_range(0, x.rank())))};
}

Outputs reshape(const Layer& layer) {
  return {layer.build(ops::Reshape, {layer.input(0), layer.list("shape", 1)},
                      {{"special_zero", !layer.flag("allowzero")}})};
}

Outputs flatten(const Layer& layer) {
  const Value x = layer.input(0);
  return {layer.build.flatten(x, layer.integer("axis", 1) == x.rank() ? x.rank() : layer.axis(1))};
}

/// Spreads `entries`, one for each of `axes`, over all axes, with 0 for the others.
Value for_all_axes(const LayerBuilder& build, Value entries, Value axes, std::int64_t rank) {
  return build(ops::ScatterElementsUpdate, {build.integers(Ints(rank, 0)), axes, entries, build.integer(0)});
}

/// 1 for each of `axes`, and 0 for the others.
Value marks_of(const LayerBuilder& build, Value axes, std::int64_t rank) {
  return for_all_axes(build, build.integers(Ints(axes.info().elements().size(), 1)), axes, rank);
}

/// Where the axes are computed, only their number is known, and with it the rank.
Value squeeze_computed(const LayerBuilder& build, Value x, Value axes) {
  const Value count = build.integer(x.rank() - std::ssize(axes.info().elements()));
  const Attributes unmarked{{"axis", 0}, {"mode", "min"}, {"sort", "index"}, {"index_element_type", i64}};
  const Value kept = build.node(ops::TopK, {marks_of(build, axes, x.rank()), count}, unmarked).output(1);
  return build.reshape_to(x, build.gather(build.shape_of(x), kept, 0));
}

Value unsqueeze_computed(const LayerBuilder& build, Value x, Value axes) {
  const Value is_old = build.subtract(1.0, marks_of(build, axes, x.rank() + std::ssize(axes.info().elements())));
  const Value sources = build.multiply(build(ops::CumSum, {is_old, build.integer(0)}), is_old);
  return build.reshape_to(x, build.gather(build.concat({build.integers({1}), build.shape_of(x)}, 0), sources, 0));
}

Outputs squeeze(const Layer& layer) {
  const Value x = layer.input(0);
  const Value axes = layer.optional_list("axes", 1);
  if (axes && axes.shape()[0] != 0) {
    return {axes.known() ? layer.build(ops::Squeeze, {x, axes}) : squeeze_computed(layer.build, x, axes)};
  }
  if (!is_static(x.shape())) {
    fail("with no axes, its rank depends on the unknown sizes of {}; give the shapes of the model's inputs",
         to_string(x.shape()));
  }
  Ints ones = axis_range(0, x.rank());
  std::erase_if(ones, [&](std::int64_t axis) { return x.shape()[axis] != 1; });
  return {layer.build.squeeze(x, ones)};
}

Outputs unsqueeze(const Layer& layer) {
  const Value x = layer.input(0);
  const Value axes = layer.list("axes", 1);
  return {axes.known() ? layer.build(ops::Unsqueeze, {x, axes}) : unsqueeze_computed(layer.build, x, axes)};
}

Outputs transpose(const Layer& layer) {
  const Value x = layer.input(0);
  if (x.rank() == 0) return {x};
  return {layer.build.transpose(x, layer.integers("perm", reversed_axes(x.rank())))};
}

Outputs expand(const Layer& layer) { return {layer.build(ops::Broadcast, {layer.input(0), layer.list("shape", 1)})}; }

Outputs tile(const Layer& layer) {
  const Value repeats = layer.list("repeats", 1);
  if (!compatible(repeats.shape()[0], layer.input(0).rank())) fail("it needs one number of repeats for each axis");
  return {layer.build(ops::Tile, {layer.input(0), repeats})};
}

Outputs concat(const Layer& layer) { return {layer.build.concat(layer.inputs(), layer.integer("axis"))}; }

Outputs split(const Layer& layer) {
  const std::int64_t count = std::ssize(layer.node.outputs);
  const Value lengths = layer.optional_list("split", 1);
  const bool has_lengths = lengths && lengths.shape()[0] != 0;
  if (!compatible(has_lengths ? lengths.shape()[0] : layer.integer("num_outputs", count), count)) {
    fail("the number of parts differs from that of its {} outputs", count);
  }
  if (has_lengths) return split_by_lengths(layer.build, layer.input(0), layer.axis(0), lengths);
  return split_equally(layer.build, layer.input(0), layer.axis(0), count);
}

Outputs slice(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  const Value starts = layer.list("starts", 1);
  const Value axes = layer.optional_list("axes", 3);
  const Value steps = layer.optional_list("steps", 4);
  const std::int64_t count = std::ssize((axes ? axes : starts).info().elements());
  return {
      build(ops::Slice, {layer.input(0), starts, layer.list("ends", 2), steps ? steps : build.integers(Ints(count, 1)),
                         axes ? axes : build.integers(axis_range(0, count))})};
}

/// Crops first, and then continues each axis as a ring.
Value pad_by_wrapping(const Layer& layer, Value begin, Value end) {
  const LayerBuilder& build = layer.build;
  const auto crops = [&](Value pads) { return build.apply(ops::Minimum, pads, 0.0); };
  Value x = build(ops::Pad, {layer.input(0), crops(begin), crops(end)}, {{"pad_mode", "constant"}});
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
    const auto added = [&](Value pads) {
      return build.apply(ops::Maximum, build.gather(pads, build.integer(axis), 0), 0.0);
    };
    const Value before = added(begin);
    const Value growth = build.add(before, added(end));
    if (layer.fixed(growth) && to_integers(growth.known())[0] == 0) continue;
    const Value length = build.size(x, axis);
    const Value places = build.subtract(build.count_to(build.add(length, growth)), before);
    x = build.gather(x, build.apply(ops::FloorMod, places, length), axis);
  }
  return x;
}

Outputs pad(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  const Value x = layer.input(0);
  const Value axes = layer.optional_list("axes", 3);
  if (layer.fixed(axes)) normalize_axes(to_integers(axes.known()), x.rank());
  const std::int64_t count = axes ? std::ssize(axes.info().elements()) : x.rank();
  const Value pads = layer.list("pads", 1);
  if (!compatible(pads.shape()[0], 2 * count)) fail("it needs two pads for each of {} axes", count);
  const auto half = [&](std::int64_t first) {
    const Value entries = build.gather(pads, build.integers(axis_range(first, first + count)), 0);
    return axes ? for_all_axes(build, entries, axes, x.rank()) : entries;
  };
  const Value begin = half(0);
  const Value end = half(count);

  const std::string mode = layer.text("mode", "constant");
  if (mode == "wrap") return {pad_by_wrapping(layer, begin, end)};
  if (mode != "constant") return {build(ops::Pad, {x, begin, end}, {{"pad_mode", mode}})};
  const Value given = layer.optional_input(2);
  const bool is_given = given && element_count(given.shape()) != 0;
  const Value value = is_given ? build.as_scalar(given) : build.scalar(x.type(), layer.real("value", 0));
  return {build(ops::Pad, {x, begin, end, value}, {{"pad_mode", mode}})};
}

/// An odd element is cropped from the end, or added there.
Outputs center_crop_pad(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  const Value x = layer.input(0);
  const Ints axes = normalize_axes(layer.integers("axes", axis_range(0, x.rank())), x.rank());
  const Value target = layer.list("shape", 1);
  if (!compatible(target.shape()[0], std::ssize(axes))) fail("it needs one size for each of {} axes", axes.size());
  const Value growth =
      for_all_axes(build, build.subtract(target, build.sizes(x, axes)), build.integers(axes), x.rank());
  const Value begin = build(ops::Divide, {growth, build.integer(2)}, {{"m_pythondiv", false}});
  return {build(ops::Pad, {x, begin, build.subtract(growth, begin)}, {{"pad_mode", "constant"}})};
}

template <const Op& op>
Outputs shuffle_blocks(const Layer& layer) {
  const std::string mode = layer.text("mode", "DCR") == "DCR" ? "blocks_first" : "depth_first";
  return {layer.build(op, layer.inputs(), {{"block_size", layer.integer("blocksize")}, {"mode", mode}})};
}

constexpr Operator operators[] = {
    {"Constant", constant, 0, "value value_float value_floats value_int value_ints"},
    {"ConstantOfShape", constant_of_shape, 1, "value"},
    {"Range", range, 3, "stash_type"},
    {"Shape", shape, 1, "start end"},
    {"Size", size},
    {"Reshape", reshape, 2, "allowzero"},
    {"Flatten", flatten, 1, "axis"},
    {"Squeeze", squeeze, 2, "axes"},
    {"Unsqueeze", unsqueeze, 2, "axes"},
    {"Transpose", transpose, 1, "perm"},
    {"Expand", expand, 2},
    {"Tile", tile, 2},
    {"Concat", concat, any_number, "axis"},
    {"Split", split, 2, "axis num_outputs split"},
    {"Slice", slice, 5, "axes ends starts"},
    {"Pad", pad, 4, "mode=constant|edge|reflect|wrap pads value"},
    {"CenterCropPad", center_crop_pad, 2, "axes"},
    {"DepthToSpace", shuffle_blocks<ops::DepthToSpace>, 1, "blocksize mode=DCR|CRD"},
    {"SpaceToDepth", shuffle_blocks<ops::SpaceToDepth>, 1, "blocksize mode=DCR|CRD"},
};

}  // namespace

Operators shape_operators() { return operators; }

}  // namespace tercet::onnx

// Ops that read a shape, make a tensor of one, or cut and join along axes.
#include <algorithm>

#include "model_optimizer/tensorflow_ops/operation.hpp"
#include "tercet/plugin/composites.hpp"
#include "tercet/plugin/slicing.hpp"
#include "tercet/plugin/text.hpp"

namespace tercet::tensorflow {
namespace {

Values shapes(const Operation& op) {
  Values results;
  for (const Value x : op.inputs)
    results.push_back(op.build(ops::ShapeOf, {x}, {{"output_type", op.type("out_type", i32)}}));
  return results;
}

Values size(const Operation& op) {
  const Value count = op.build.volume(op.input(0), axis_range(0, op.input(0).rank()));
  return {op.build.convert(op.build.as_scalar(count), op.type("out_type", i32))};
}

Values rank(const Operation& op) { return {op.build.scalar(i32, static_cast<double>(op.input(0).rank()))}; }

Values broadcast_shape(const Operation& op) {
  const LayerBuilder& build = op.build;
  const Value a = op.list(0);
  const Value b = op.list(1);
  const std::size_t length = std::max(a.info().elements().size(), b.info().elements().size());
  const auto aligned = [&](Value sizes) {
    return build.concat({build.integers(Ints(length - sizes.info().elements().size(), 1)), sizes}, 0);
  };
  const Value sizes = build.select(build.apply(ops::Equal, aligned(a), 1.0), aligned(b), aligned(a));
  return {build.convert(sizes, op.input(0).type())};
}

Values fill(const Operation& op) { return {op.build(ops::Broadcast, {op.build.as_scalar(op.input(1)), op.list(0)})}; }

template <int number>
Values filled_like(const Operation& op) {
  return {op.build.filled(op.build.shape_of(op.input(0)), op.input(0).type(), number)};
}

Values broadcast(const Operation& op) { return {op.build(ops::Broadcast, {op.input(0), op.list(1)})}; }

Values range(const Operation& op) { return {op.build(ops::Range, op.inputs, {{"output_type", op.input(0).type()}})}; }

Values linear_space(const Operation& op) {
  const LayerBuilder& build = op.build;
  const Value start = op.input(0);
  const Value count = build.as_scalar(op.list(2));
  const Value gaps = build.convert(build.apply(ops::Maximum, build.subtract(count, 1.0), 1.0), start.type());
  const Value step = build.divide(build.subtract(op.input(1), start), gaps);
  return {build.add(build.multiply(build.convert(build.count_to(count), start.type()), step), start)};
}

Values reshape(const Operation& op) { return {op.build.reshape_to(op.input(0), op.list(1))}; }

Values squeeze(const Operation& op) {
  return {op.build(ops::Squeeze, {op.input(0), op.build.integers(op.integers("squeeze_dims"))})};
}

Values expand_dims(const Operation& op) {
  return {op.build.unsqueeze(op.input(0), op.constant_integers(1, "the axis"))};
}

Values transpose(const Operation& op) {
  Ints order = reversed_axes(op.input(0).rank());
  if (op.has_input(1)) order = normalize_axes(op.constant_integers(1, "the order"), op.input(0).rank());
  return {op.build.transpose(op.input(0), order)};
}

Values invert_permutation(const Operation& op) {
  const Ints order = op.constant_integers(0, "the order");
  const Value inverse = op.build.integers(inverse_permutation(normalize_axes(order, std::ssize(order))));
  return {op.build.convert(inverse, op.input(0).type())};
}

Values concat_axis_first(const Operation& op) {
  const std::int64_t axis = op.constant_integer(0, "the axis");
  return {op.build.concat({op.inputs.begin() + 1, op.inputs.end()}, axis)};
}

Values concat_axis_last(const Operation& op) {
  const std::int64_t axis = op.constant_integer(std::max<std::size_t>(op.inputs.size(), 1) - 1, "the axis");
  return {op.build.concat({op.inputs.begin(), op.inputs.end() - 1}, axis)};
}

Values pack(const Operation& op) {
  const std::int64_t axis = normalize_axis(op.integer("axis", 0), op.input(0).rank() + 1);
  return {stack_along(op.build, op.inputs, axis)};
}

Values unpack(const Operation& op) {
  const Value x = op.input(0);
  const std::int64_t axis = normalize_axis(op.integer("axis", 0), x.rank());
  const std::int64_t count = op.has("num") ? op.integer("num") : x.shape()[axis].value();
  if (count < 0 || count > max_split_parts || !compatible(x.shape()[axis], count)) {
    fail("axis {} of shape {} cannot be unpacked into {} parts", axis, to_string(x.shape()), count);
  }
  Values parts;
  for (const std::int64_t index : axis_range(0, count))
    parts.push_back(op.build.gather(x, op.build.integer(index), axis));
  return parts;
}

Values split(const Operation& op) {
  return split_evenly(op.build, op.input(1), op.constant_integer(0, "the axis"), op.integer("num_split"));
}

Values split_by_sizes(const Operation& op) {
  return split_by_lengths(op.build, op.input(0), op.constant_integer(2, "the axis"), op.input(1));
}

/// A size of -1 takes all that is left.
Values slice(const Operation& op) {
  const LayerBuilder& build = op.build;
  const Value x = op.input(0);
  const Value begin = op.list(1);
  const Value sizes = op.list(2);
  const Value is_open = build.apply(ops::Less, sizes, 0.0);
  const Value end = build.select(is_open, static_cast<double>(max_elements), build.add(begin, sizes));
  return {
      build(ops::Slice, {x, begin, end, build.integers(Ints(x.rank(), 1)), build.integers(axis_range(0, x.rank()))})};
}

Values slice_with_strides(const Operation& op) {
  const auto mask = [&](std::string_view name) { return static_cast<std::uint32_t>(op.integer(name, 0)); };
  const SliceMasks masks{mask("begin_mask"), mask("end_mask"), mask("new_axis_mask"), mask("shrink_axis_mask"),
                         mask("ellipsis_mask")};
  // TFLite's ends may count from the beginnings.
  const Value end = op.flag("offset") ? op.build.add(op.list(1), op.list(2)) : op.list(2);
  return {strided_slice(op.build, op.input(0), op.list(1), end, op.constant_integers(3, "the strides"), masks)};
}

Values tile(const Operation& op) { return {op.build(ops::Tile, {op.input(0), op.list(1)})}; }

Values pad(const Operation& op) {
  Values inputs{op.input(0), column(op.build, op.input(1), 0), column(op.build, op.input(1), 1)};
  if (op.has_input(2)) inputs.push_back(op.build.as_scalar(op.input(2)));
  return {op.build(ops::Pad, inputs, {{"pad_mode", lower_case(op.text("mode", "constant"))}})};
}

Values reverse(const Operation& op) {
  Value x = op.input(0);
  for (const std::int64_t axis : op.constant_integers(1, "the axes")) x = op.build.reverse(x, axis);
  return {x};
}

Values reverse_sequence(const Operation& op) {
  return {reverse_sequences(op.build, op.input(0), op.list(1), op.integer("batch_dim", 0), op.integer("seq_dim"))};
}

Values rolled(const Operation& op) {
  return {roll(op.build, op.input(0), op.list(1), op.constant_integers(2, "the axes"))};
}

constexpr OpEntry entries[] = {
    {"BroadcastArgs", broadcast_shape},
    {"BroadcastTo", broadcast},
    {"Concat", concat_axis_first},
    {"ConcatV2", concat_axis_last},
    {"ExpandDims", expand_dims},
    {"Fill", fill},
    {"InvertPermutation", invert_permutation},
    {"LinSpace", linear_space},
    {"OnesLike", filled_like<1>},
    {"Pack", pack},
    {"Pad PadV2 MirrorPad", pad},
    {"Range", range},
    {"Rank", rank},
    {"Reshape", reshape},
    {"ReverseSequence", reverse_sequence},
    {"ReverseV2", reverse},
    {"Roll", rolled},
    {"Shape ShapeN VariableShape", shapes},
    {"Size", size},
    {"Slice", slice},
    {"Split", split},
    {"SplitV", split_by_sizes},
    {"Squeeze", squeeze},
    {"StridedSlice", slice_with_strides},
    {"Tile", tile},
    {"Transpose", transpose},
    {"Unpack", unpack},
    {"ZerosLike", filled_like<0>},
};

}  // namespace

std::span<const OpEntry> shape_ops() { return entries; }

}  // namespace tercet::tensorflow

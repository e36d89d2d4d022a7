// Ops that we lack, built from ours.
#include "tercet/plugin/composites.hpp"

#include <algorithm>
#include <utility>

#include "core/ir/translations.hpp"
#include "tercet/plugin/axes.hpp"
#include "tercet/plugin/einsum.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/ops.hpp"
#include "tercet/plugin/reorganize.hpp"
#include "tercet/plugin/slicing.hpp"

namespace tercet::ir {
namespace {

Value reshape_to(const LayerBuilder& build, Value x, Values parts) {
  return build.reshape_to(x, build.concat(std::move(parts), 0));
}

Value reshape_like(const LayerBuilder& build, Value x, Value like) { return build.reshape_to(x, build.shape_of(like)); }

std::int64_t positive(LayerReader& layer, std::string_view name) {
  const auto value = layer.required<std::int64_t>(name);
  if (value < 1 || value > INT32_MAX) fail("{} is {}, but must be from 1 to {}", name, value, INT32_MAX);
  return value;
}

Values identity(LayerReader& layer) { return {layer.input(0)}; }

Values convert_like(LayerReader& layer) { return {layer.build.convert(layer.input(0), layer.input(1).type())}; }

Values read_is_finite(LayerReader& layer) { return {is_finite(layer.build, layer.input(0))}; }

Values read_hard_sigmoid(LayerReader& layer) {
  return {hard_sigmoid(layer.build, layer.input(0), layer.constant_real(1, "alpha"), layer.constant_real(2, "beta"))};
}

Values read_selu(LayerReader& layer) {
  return {selu(layer.build, layer.input(0), layer.constant_real(1, "alpha"), layer.constant_real(2, "lambda"))};
}

Values read_einsum(LayerReader& layer) {
  // Letter case matters here, so the text is taken as it stands.
  const std::optional<std::string_view> equation = layer.text("equation");
  if (!equation) fail("attribute 'equation' is missing");
  return {einsum(layer.build, *equation, layer.inputs)};
}

Values squared_difference(LayerReader& layer) {
  const Value difference = layer.build(ops::Subtract, layer.inputs);
  return {layer.build(ops::Multiply, {difference, difference})};
}

/// Opset 1 has the data after the scale and the bias, and opset 5 before them.
Values read_batch_norm(LayerReader& layer) {
  const Value variance = layer.input(4);
  Values& inputs = layer.inputs;
  if (inputs[0].rank() == 1) std::rotate(inputs.begin(), inputs.begin() + 2, inputs.begin() + 3);
  return {
      batch_norm(layer.build, inputs[0], inputs[1], inputs[2], inputs[3], variance, layer.required<double>("epsilon"))};
}

Values group_norm(LayerReader& layer) {
  const LayerBuilder& build = layer.build;
  const Value x = layer.input(0);
  const Value groups = build.reshape(x, {0, positive(layer, "num_groups"), -1});
  const Value normal =
      build(ops::MVN, {groups, build.integers({2})},
            {{"eps", layer.required<double>("epsilon")}, {"normalize_variance", true}, {"eps_mode", "inside_sqrt"}});
  const auto per_channel = [&](Value list) { return build.unsqueeze(list, axis_range(1, x.rank() - 1)); };
  const Value scaled = build(ops::Multiply, {reshape_like(build, normal, x), per_channel(layer.input(1))});
  return {build(ops::Add, {scaled, per_channel(layer.input(2))})};
}

Values read_normalize_l2(LayerReader& layer) {
  const std::string mode = layer.required<std::string>("eps_mode");
  if (mode != "add" && mode != "max") fail("eps_mode '{}' is not one of: add, max", mode);
  return {normalize_l2(layer.build, layer.input(0), layer.input(1), layer.required<double>("eps"),
                       mode == "add" ? EpsilonMode::add : EpsilonMode::max)};
}

Values global_response_norm(LayerReader& layer) {
  return {normalize_l2(layer.build, layer.input(0), layer.build.integers({1}), layer.required<double>("bias"),
                       EpsilonMode::add)};
}

Values split(LayerReader& layer) {
  const std::int64_t axis = layer.constant_axis(1);
  const std::int64_t count = positive(layer, "num_splits");
  const Dim size = layer.input(0).shape()[axis];
  if (size.value_or(0) % count != 0) fail("an axis of size {} has no {} equal parts", size.value(), count);
  return split_equally(layer.build, layer.input(0), axis, count);
}

Values variadic_split(LayerReader& layer) {
  return split_by_lengths(layer.build, layer.input(0), layer.constant_axis(1), layer.input(2));
}

Values read_one_hot(LayerReader& layer) {
  const LayerBuilder& build = layer.build;
  const Value depth = build.convert(layer.input(1), i64);
  Value indices = build.convert(layer.input(0), i64);
  if (layer.get<std::string>("negative_indices_mode", "ignore_negative") == "normalize") {
    const Value is_negative = build(ops::Less, {indices, build.integer(0)});
    indices = build(ops::Select, {is_negative, build(ops::Add, {indices, build.as_scalar(depth)}), indices});
  }
  return {one_hot(build, indices, depth, layer.input(2), layer.input(3), layer.required<std::int64_t>("axis"))};
}

Values shuffle_channels(LayerReader& layer) {
  const LayerBuilder& build = layer.build;
  const Value x = layer.input(0);
  const std::int64_t axis = normalize_axis(layer.get<std::int64_t>("axis", 1), x.rank());
  const Value groups = build.integers({positive(layer, "group")});
  const Value grouped =
      reshape_to(build, x,
                 {build.sizes(x, axis_range(0, axis)), groups, build(ops::Divide, {build.sizes(x, {axis}), groups}),
                  build.sizes(x, axis_range(axis + 1, x.rank()))});
  Ints order = axis_range(0, x.rank() + 1);
  std::swap(order[axis], order[axis + 1]);
  return {reshape_like(build, build.transpose(grouped, order), x)};
}

Values read_roll(LayerReader& layer) {
  return {roll(layer.build, layer.input(0), layer.input(1), layer.constant_integers(2, "the axes"))};
}

Values reverse(LayerReader& layer) {
  const LayerBuilder& build = layer.build;
  Ints axes = layer.constant_integers(1, "the axes");
  if (layer.required<std::string>("mode") == "mask") {
    const Ints mask = std::exchange(axes, axis_range(0, std::ssize(axes)));
    std::erase_if(axes, [&](std::int64_t axis) { return mask[axis] == 0; });
  }
  const Value backwards = build.integers(Ints(axes.size(), -1));
  return {build(ops::Slice, {layer.input(0), backwards, build.integers(Ints(axes.size(), INT64_MIN)), backwards,
                             build.integers(axes)})};
}

/// The inverse of Gather: a ScatterNDUpdate with the axis moved to the front.
Values scatter_update(LayerReader& layer) {
  const LayerBuilder& build = layer.build;
  const std::int64_t axis = layer.constant_axis(3);
  const Value indices = layer.input(1);
  const auto fronted = [&](Value x, std::int64_t count) {
    Ints order = axis_range(0, x.rank());
    if (axis + count > x.rank()) fail("updates of shape {} have too few axes", to_string(x.shape()));
    std::rotate(order.begin(), order.begin() + axis, order.begin() + axis + count);
    return order;
  };
  const Ints order = fronted(layer.input(0), 1);
  const Value updated =
      build(ops::ScatterNDUpdate, {build.transpose(layer.input(0), order), build.unsqueeze(indices, {-1}),
                                   build.transpose(layer.input(2), fronted(layer.input(2), indices.rank()))});
  return {build.transpose(updated, inverse_permutation(order))};
}

/// [bins, size]: row i averages from floor(i * size / bins) to ceil((i + 1) * size / bins).
Value averaging_matrix(const LayerBuilder& build, Value size, Value bins, ElementType type) {
  const Value start = build(ops::Multiply, {build.unsqueeze(build.count_to(build.as_scalar(bins)), {1}), size});
  const Value place = build(ops::Multiply, {build.count_to(build.as_scalar(size)), bins});
  const Value inside =
      build.convert(build(ops::LogicalAnd, {build(ops::Greater, {build(ops::Add, {place, bins}), start}),
                                            build(ops::Less, {place, build(ops::Add, {start, size})})}),
                    type);
  return build(ops::Divide, {inside, build(ops::ReduceSum, {inside, build.integers({1})}, {{"keep_dims", true}})});
}

Values adaptive_average_pool(LayerReader& layer) {
  const LayerBuilder& build = layer.build;
  Value x = layer.input(0);
  const Ints axes = axis_range(2, x.rank());
  if (!compatible(layer.input(1).shape(), {std::ssize(axes)})) fail("it needs one size for each spatial axis");
  if (layer.is_constant(1) && layer.constant_integers(1, "the sizes") == Ints(axes.size(), 1)) {
    return {build(ops::ReduceMean, {x, build.integers(axes)}, {{"keep_dims", true}})};
  }
  for (const std::int64_t axis : axes) {
    const Value bins = build.convert(build.slice(layer.input(1), 0, axis - 2, axis - 1), i64);
    const Value matrix = averaging_matrix(build, build.sizes(x, {axis}), bins, x.type());
    Ints order = axis_range(0, x.rank());
    std::swap(order[axis], order.back());
    x = build.transpose(build(ops::MatMul, {build.transpose(x, order), matrix}, {{"transpose_b", true}}), order);
  }
  return {x};
}

Values reorg_yolo(LayerReader& layer) {
  const Ints strides = layer.required<Ints>("stride");
  return {reorganize(layer.build, layer.input(0), strides.empty() ? 0 : strides.front())};
}

/// Each region has a centre, further coordinates, an objectness and the classes.
Values region_yolo(LayerReader& layer) {
  const LayerBuilder& build = layer.build;
  const Value x = layer.input(0);
  layer.ignore({"anchors", "mask", "num"});
  const std::int64_t coordinates = positive(layer, "coords");
  const std::int64_t length = coordinates + 1 + positive(layer, "classes");
  const bool flattens = layer.get("do_softmax", true);
  const Value regions = reshape_to(build, x, {build.integers({-1, length}), build.sizes(x, {2, 3})});
  const Values parts = split_by_lengths(build, regions, 1, build.integers({2, coordinates - 2, 1, -1}));
  const Value classes = flattens ? build(ops::Softmax, {parts[3]}, {{"axis", 1}}) : build(ops::Sigmoid, {parts[3]});
  const Value result =
      build.concat({build(ops::Sigmoid, {parts[0]}), parts[1], build(ops::Sigmoid, {parts[2]}), classes}, 1);
  layer.ignore({"axis", "end_axis"});
  if (!flattens) return {reshape_like(build, result, x)};
  const std::int64_t first = normalize_axis(layer.required<std::int64_t>("axis"), x.rank());
  const std::int64_t last = normalize_axis(layer.required<std::int64_t>("end_axis"), x.rank());
  return {reshape_to(
      build, result,
      {build.sizes(x, axis_range(0, first)), build.integers({-1}), build.sizes(x, axis_range(last + 1, x.rank()))})};
}

constexpr Translation translations[] = {
    {"AdaptiveAvgPool", 8, adaptive_average_pool},
    {"BatchNormInference", 1, read_batch_norm},
    {"ConvertLike", 1, convert_like},
    {"Einsum", 7, read_einsum},
    {"GRN", 1, global_response_norm},
    {"GroupNormalization", 12, group_norm},
    {"HardSigmoid", 1, read_hard_sigmoid},
    {"Identity", 16, identity},
    {"IsFinite", 10, read_is_finite},
    {"NormalizeL2", 1, read_normalize_l2},
    {"OneHot", 1, read_one_hot},
    {"RegionYolo", 1, region_yolo},
    {"ReorgYolo", 1, reorg_yolo},
    {"Reverse", 1, reverse},
    {"Roll", 7, read_roll},
    {"ScatterUpdate", 3, scatter_update},
    {"Selu", 1, read_selu},
    {"ShuffleChannels", 1, shuffle_channels},
    {"Split", 1, split},
    {"SquaredDifference", 1, squared_difference},
    {"StridedSlice", 1, strided_slice},
    {"VariadicSplit", 1, variadic_split},
};

}  // namespace

std::span<const Translation> composite_translations() { return translations; }

}  // namespace tercet::ir

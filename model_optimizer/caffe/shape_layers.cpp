// Layers that only move data.
#include <algorithm>
#include <utility>

#include "model_optimizer/caffe/layer.hpp"
#include "tercet/plugin/composites.hpp"
#include "tercet/plugin/reorganize.hpp"

namespace tercet::caffe {
namespace {

Values concat(Layer& layer) {
  const Settings& group = layer.settings.group("concat_param");
  return {layer.build.concat(layer.inputs, layer.axis(group, "axis", group.integer("concat_dim", 1)))};
}

Values slice(Layer& layer) {
  const Settings& group = layer.settings.group("slice_param");
  const std::int64_t axis = layer.axis(group, "axis", group.integer("slice_dim", 1));
  const auto parts = static_cast<std::int64_t>(layer.top_count());
  const Ints points = group.integers("slice_point");
  if (points.empty()) return split_evenly(layer.build, layer.input(), axis, parts);
  Ints lengths;
  std::int64_t done = 0;
  for (const std::int64_t point : points) {
    if (point <= done || std::ssize(points) + 1 != parts)
      fail("slice points must rise, and be one fewer than the tops");
    lengths.push_back(point - std::exchange(done, point));
  }
  lengths.push_back(-1);
  return split_by_lengths(layer.build, layer.input(), axis, layer.build.integers(lengths));
}

/// Puts `middle` in place of the axes from `first` up to `end`.
Value replace_axes(const LayerBuilder& build, Value x, std::int64_t first, std::int64_t end, const Ints& middle) {
  Ints target(first, 0);
  target.insert(target.end(), middle.begin(), middle.end());
  if (end == x.rank()) return build.reshape(x, target);
  const Value sizes = build.concat({build.integers(target), build.sizes(x, axis_range(end, x.rank()))}, 0);
  return build(ops::Reshape, {x, sizes}, {{"special_zero", true}});
}

Values flatten(Layer& layer) {
  const Settings& group = layer.settings.group("flatten_param");
  const std::int64_t first = layer.axis(group, "axis", 1);
  const std::int64_t last = layer.axis(group, "end_axis", -1);
  if (last < first) fail("end_axis lies before axis");
  return {replace_axes(layer.build, layer.input(), first, last + 1, {-1})};
}

Values reshape(Layer& layer) {
  const Settings& group = layer.settings.group("reshape_param");
  const std::int64_t rank = layer.input().rank();
  const std::int64_t first = normalize_axis(group.integer("axis", 0), rank + 1);
  const std::int64_t axes = group.integer("num_axes", -1);
  if (axes < -1 || first + axes > rank) fail("num_axes is {}, but the input has rank {}", axes, rank);
  return {replace_axes(layer.build, layer.input(), first, axes < 0 ? rank : first + axes,
                       group.group("shape").integers("dim"))};
}

Values permute(Layer& layer) {
  Ints order = normalize_axes(layer.settings.group("permute_param").integers("order"), layer.input().rank());
  for (const std::int64_t axis : axis_range(0, layer.input().rank())) {
    if (std::ranges::find(order, axis) == order.end()) order.push_back(axis);
  }
  return {layer.build.transpose(layer.input(), order)};
}

Values crop_to_second(Layer& layer) {
  const Settings& group = layer.settings.group("crop_param");
  const Ints axes = axis_range(layer.axis(group, "axis", 2), layer.input().rank());
  Ints offsets = group.integers("offset", {0});
  if (offsets.size() == 1) offsets.resize(axes.size(), offsets.front());
  if (offsets.size() != axes.size() || std::ranges::min(offsets) < 0) {
    fail("{} are no offsets for {} axes", to_string(offsets), axes.size());
  }
  return {
      crop(layer.build, layer.input(), axes, layer.build.integers(offsets), layer.build.sizes(layer.input(1), axes))};
}

Values tile(Layer& layer) {
  const Settings& group = layer.settings.group("tile_param");
  Ints repeats(layer.input().rank(), 1);
  repeats[layer.axis(group, "axis", 1)] = group.count("tiles");
  return {layer.build(ops::Tile, {layer.input(), layer.build.integers(repeats)})};
}

Values shuffle_channels(Layer& layer) {
  const LayerBuilder& build = layer.build;
  const std::int64_t groups = layer.settings.group("shuffle_channel_param").count("group", 1);
  const Value x = layer.input();
  const Value split = replace_axes(build, x, 1, 2, {groups, channels_per_group(x, groups)});
  return {replace_axes(build, swap_axes(build, split, 1, 2), 1, 3, {known_size(x, 1)})};
}

constexpr LayerType types[] = {
    {"batchreindex",
     [](Layer& layer) {
       return Values{layer.build.gather(layer.input(), layer.build.convert(layer.input(1), i64), 0)};
     }},
    {"concat", concat},
    {"crop", crop_to_second},
    {"flatten", flatten},
    {"parameter",
     [](Layer& layer) {
       return Values{layer.offsets(layer.settings.group("parameter_param").group("shape").integers("dim"))};
     }},
    {"permute", permute},
    {"reorg",
     [](Layer& layer) {
       return Values{reorganize(layer.build, layer.input(), layer.settings.group("reorg_param").count("stride"))};
     }},
    {"reshape", reshape},
    {"reverse",
     [](Layer& layer) {
       return Values{layer.build.reverse(layer.input(), layer.axis(layer.settings.group("reverse_param"), "axis", 0))};
     }},
    {"shufflechannel", shuffle_channels},
    {"slice", slice},
    {"split", [](Layer& layer) { return Values(layer.top_count(), layer.input()); }},
    {"tile", tile}};

}  // namespace

std::span<const LayerType> shape_layers() { return types; }

}  // namespace tercet::caffe

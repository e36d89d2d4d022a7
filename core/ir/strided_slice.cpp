#include <algorithm>

#include "core/ir/translations.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/ops.hpp"

namespace tercet::ir {
namespace {

/// One entry for each entry of the bounds.
std::vector<bool> read_mask(LayerReader& layer, std::string_view name, std::int64_t count) {
  Ints mask = layer.get(name, Ints{});
  mask.resize(count);
  return {mask.begin(), mask.end()};
}

}  // namespace

/// Python's indexing: a Slice for the ranges, a Gather for each single index, and an Unsqueeze for the new axes.
Values strided_slice(LayerReader& layer) {
  const LayerBuilder& build = layer.build;
  Value x = layer.input(0);
  const Dim length = layer.input(1).rank() == 1 ? layer.input(1).shape()[0] : Dim();
  if (length.value_or(INT64_MAX) > 2 * std::int64_t{max_rank}) {
    throw Unsupported("the bounds must be short lists of known length");
  }
  const std::int64_t count = length.value();
  const std::vector<bool> no_begin = read_mask(layer, "begin_mask", count);
  const std::vector<bool> no_end = read_mask(layer, "end_mask", count);
  const std::vector<bool> is_new = read_mask(layer, "new_axis_mask", count);
  const std::vector<bool> is_index = read_mask(layer, "shrink_axis_mask", count);
  const std::vector<bool> is_ellipsis = read_mask(layer, "ellipsis_mask", count);
  const Ints strides = layer.inputs.size() > 3 ? layer.constant_integers(3, "the strides") : Ints(count, 1);
  if (std::ssize(strides) != count) fail("there are {} strides for {} bounds", strides.size(), count);
  if (std::ranges::count(is_ellipsis, true) > 1) fail("there is more than one ellipsis");
  std::int64_t unnamed_axes = x.rank();
  for (std::int64_t i = 0; i < count; ++i) unnamed_axes -= is_ellipsis[i] || is_new[i] ? 0 : 1;
  if (unnamed_axes < 0) fail("there are more bounds than the input {} has axes", to_string(x.shape()));

  const auto bound = [&](std::size_t input, Value place) {
    return build.convert(build.gather(layer.input(input), place, 0), i64);
  };
  Values starts, stops;
  Ints steps, axes, new_axes;
  std::vector<std::pair<std::int64_t, Value>> indices;
  std::int64_t axis = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    if (is_ellipsis[i]) {
      axis += unnamed_axes;
    } else if (is_new[i]) {
      new_axes.push_back(axis - std::ssize(indices) + std::ssize(new_axes));
    } else if (is_index[i]) {
      indices.emplace_back(axis++ - std::ssize(indices), bound(1, build.integer(i)));
    } else if (no_begin[i] && no_end[i] && strides[i] == 1) {
      ++axis;
    } else {
      const bool rises = strides[i] > 0;
      starts.push_back(no_begin[i] ? build.integers({rises ? 0 : -1}) : bound(1, build.integers({i})));
      stops.push_back(no_end[i] ? build.integers({rises ? INT64_MAX : INT64_MIN}) : bound(2, build.integers({i})));
      steps.push_back(strides[i]);
      axes.push_back(axis++);
    }
  }
  if (!axes.empty()) {
    x = build(ops::Slice,
              {x, build.concat(starts, 0), build.concat(stops, 0), build.integers(steps), build.integers(axes)});
  }
  for (const auto& [place, index] : indices) x = build.gather(x, index, place);
  return {build.unsqueeze(x, new_axes)};
}

}  // namespace tercet::ir

#include "tercet/plugin/slicing.hpp"

#include <bit>

#include "tercet/plugin/fail.hpp"

namespace tercet {
namespace {

bool marks(std::uint64_t mask, std::int64_t entry) { return (mask >> entry & 1) != 0; }

}  // namespace

/// A Slice for the ranges, a Gather for each single index, and an Unsqueeze for the new axes.
Value strided_slice(const LayerBuilder& build, Value x, Value begin, Value end, const Ints& strides,
                    const SliceMasks& masks) {
  const std::int64_t count = std::ssize(strides);
  if (strides.size() > max_slice_entries) fail("{} bounds are past the limit of {}", count, max_slice_entries);
  if (std::popcount(masks.is_ellipsis) > 1) fail("there is more than one ellipsis");
  std::int64_t unnamed_axes = x.rank();
  for (std::int64_t i = 0; i < count; ++i)
    unnamed_axes -= marks(masks.is_ellipsis, i) || marks(masks.is_new_axis, i) ? 0 : 1;
  if (unnamed_axes < 0) fail("there are more bounds than the input {} has axes", to_string(x.shape()));

  const auto bound = [&](Value list, Value place) { return build.convert(build.gather(list, place, 0), i64); };
  std::vector<Value> starts, stops;
  Ints steps, axes, new_axes;
  std::vector<std::pair<std::int64_t, Value>> indices;
  std::int64_t axis = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    if (marks(masks.is_ellipsis, i)) {
      axis += unnamed_axes;
    } else if (marks(masks.is_new_axis, i)) {
      new_axes.push_back(axis - std::ssize(indices) + std::ssize(new_axes));
    } else if (marks(masks.is_index, i)) {
      indices.emplace_back(axis++ - std::ssize(indices), bound(begin, build.integer(i)));
    } else if (marks(masks.no_begin, i) && marks(masks.no_end, i) && strides[i] == 1) {
      ++axis;
    } else {
      const bool rises = strides[i] > 0;
      starts.push_back(marks(masks.no_begin, i) ? build.integers({rises ? 0 : -1}) : bound(begin, build.integers({i})));
      stops.push_back(marks(masks.no_end, i) ? build.integers({rises ? INT64_MAX : INT64_MIN})
                                             : bound(end, build.integers({i})));
      steps.push_back(strides[i]);
      axes.push_back(axis++);
    }
  }
  if (!axes.empty()) {
    x = build(ops::Slice,
              {x, build.concat(starts, 0), build.concat(stops, 0), build.integers(steps), build.integers(axes)});
  }
  for (const auto& [place, index] : indices) x = build.gather(x, index, place);
  return build.unsqueeze(x, new_axes);
}

Value roll(const LayerBuilder& build, Value x, Value shifts, const Ints& axes) {
  const Value all_shifts = build(ops::Broadcast, {build.convert(shifts, i64), build.integers({std::ssize(axes)})});
  const Value one = build.integers({1});
  for (std::int64_t i = 0; i < std::ssize(axes); ++i) {
    const Value axis = build.integers({axes[i]});
    const Value size = build(ops::Maximum, {build.sizes(x, {axes[i]}), one});
    const Value cut = build(ops::FloorMod, {build(ops::Negative, {build.slice(all_shifts, 0, i, i + 1)}), size});
    x = build.concat(
        {build(ops::Slice, {x, cut, size, one, axis}), build(ops::Slice, {x, build.integers({0}), cut, one, axis})},
        axes[i]);
  }
  return x;
}

Value reverse_sequences(const LayerBuilder& build, Value x, Value lengths, std::int64_t batch_axis,
                        std::int64_t time_axis) {
  const Ints axes = normalize_axes({batch_axis, time_axis}, x.rank());
  const Value ends = build.unsqueeze(build.convert(lengths, i64), axis_range(1, x.rank() - axes[0]));
  const Value time = build.positions(x, axes[1]);
  const Value mirrored = build.subtract(build.subtract(ends, 1.0), time);
  const Value sources = build.select(build(ops::Less, {time, ends}), mirrored, time);
  return build(ops::GatherElements, {x, build(ops::Broadcast, {sources, build.shape_of(x)})}, {{"axis", axes[1]}});
}

}  // namespace tercet

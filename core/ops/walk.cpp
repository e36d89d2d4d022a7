#include "core/ops/walk.hpp"

#include <algorithm>

#include "tercet/plugin/axes.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/type_dispatch.hpp"

namespace tercet {
namespace {

struct WalkAxis {
  std::int64_t size;
  std::array<std::int64_t, max_views> step;
};

/// Innermost first, without those of size 1, and with neighbours joined where every view allows.
struct WalkAxes {
  std::array<WalkAxis, max_rank> axes;
  std::size_t count = 0;
};

WalkAxes join_axes(const Shape& shape, std::span<const View> views) {
  WalkAxes walk;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    WalkAxis next{shape[axis], {}};
    bool continues = walk.count > 0;
    for (std::size_t view = 0; view < views.size(); ++view) {
      next.step[view] = views[view].strides[axis];
      continues = continues && next.step[view] == walk.axes[walk.count - 1].step[view] * walk.axes[walk.count - 1].size;
    }
    if (continues) {
      walk.axes[walk.count - 1].size *= next.size;
    } else {
      walk.axes[walk.count++] = next;
    }
  }
  if (walk.count == 0) walk.axes[walk.count++] = {1, {}};
  return walk;
}

void advance(Run& run, const WalkAxis& axis, std::int64_t distance) {
  for (std::size_t view = 0; view < max_views; ++view) run.start[view] += distance * axis.step[view];
}

/// Visits `run` at each position of the outer axes.
void repeat_run(const WalkAxes& walk, Run run, const std::function<void(const Run&)>& visit) {
  std::array<std::int64_t, max_rank> index{};
  while (true) {
    visit(run);
    std::size_t axis = 1;
    for (; axis < walk.count && ++index[axis] == walk.axes[axis].size; ++axis) {
      advance(run, walk.axes[axis], 1 - index[axis]);
      index[axis] = 0;
    }
    if (axis == walk.count) return;
    advance(run, walk.axes[axis], 1);
  }
}

template <class T>
void copy_run(Run run, const T* from, T* to) {
  if (run.step[0] == 1 && run.step[1] == 1) {
    std::copy_n(from + run.start[0], run.length, to + run.start[1]);
  } else if (run.step[0] == 0 && run.step[1] == 1) {
    std::fill_n(to + run.start[1], run.length, from[run.start[0]]);
  } else {
    for (std::int64_t i = 0; i < run.length; ++i) to[run.at(1, i)] = from[run.at(0, i)];
  }
}

/// Copies `run`, which is scattered in the source, at each position of `across`, which is contiguous there.
/// A tile passes through a buffer, so that each cache line is used up at once on both sides.
template <class T>
void copy_transposed(Run run, WalkAxis across, const T* from, T* to) {
  constexpr std::int64_t side = 32;
  std::array<T, side * side> tile;
  for (std::int64_t top = 0; top < across.size; top += side) {
    const std::int64_t rows = std::min(side, across.size - top);
    for (std::int64_t left = 0; left < run.length; left += side) {
      const std::int64_t columns = std::min(side, run.length - left);
      for (std::int64_t column = 0; column < columns; ++column) {
        const T* const source = from + run.at(0, left + column) + top;
        for (std::int64_t row = 0; row < rows; ++row) tile[row * side + column] = source[row];
      }
      for (std::int64_t row = 0; row < rows; ++row) {
        std::copy_n(&tile[row * side], columns, to + run.at(1, left) + (top + row) * across.step[1]);
      }
    }
  }
}

/// Removes the outer axis that is contiguous in the source, if the copy is a transposition.
std::optional<WalkAxis> take_transposed_axis(WalkAxes& walk) {
  if (walk.axes[0].step[0] <= 1 || walk.axes[0].step[1] != 1) return std::nullopt;
  for (std::size_t axis = 1; axis < walk.count; ++axis) {
    const WalkAxis found = walk.axes[axis];
    if (found.step[0] != 1) continue;
    std::shift_left(walk.axes.begin() + axis, walk.axes.begin() + walk.count--, 1);
    return found;
  }
  return std::nullopt;
}

bool is_empty(const Shape& shape) { return std::ranges::find(shape, 0) != shape.end(); }

}  // namespace

View dense_view(const Shape& shape) { return broadcast_view(shape, shape.size()); }

View broadcast_view(const Shape& shape, std::size_t rank) {
  if (rank > max_rank) fail("rank {} is past the limit of {}", rank, max_rank);
  View view;
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] != 1) view.strides[rank - shape.size() + axis] = stride;
    stride *= shape[axis];
  }
  return view;
}

void for_each_run(const Shape& shape, std::initializer_list<View> views, const std::function<void(const Run&)>& visit) {
  if (is_empty(shape)) return;
  const WalkAxes walk = join_axes(shape, views);
  Run run{.length = walk.axes[0].size, .step = walk.axes[0].step};
  std::ranges::transform(views, run.start.begin(), &View::offset);
  repeat_run(walk, run, visit);
}

void copy_elements(const Shape& shape, const Tensor& from, const View& source, const Tensor& to, const View& target) {
  if (is_empty(shape)) return;
  WalkAxes walk = join_axes(shape, std::array{source, target});
  const std::optional<WalkAxis> across = take_transposed_axis(walk);
  const Run first{walk.axes[0].size, {source.offset, target.offset}, walk.axes[0].step};
  with_width(from.type(), [&]<class T>(T) {
    const T* const input = elements_of<T>(from);
    T* const output = elements_of<T>(to);
    if (across) {
      repeat_run(walk, first, [&](const Run& run) { copy_transposed(run, *across, input, output); });
    } else {
      repeat_run(walk, first, [&](const Run& run) { copy_run(run, input, output); });
    }
  });
}

void copy_elements(const Shape& shape, const Tensor& from, const View& source, const Tensor& to) {
  copy_elements(shape, from, source, to, dense_view(shape));
}

AxisSplit split_at(const Shape& shape, std::int64_t axis) {
  const std::int64_t place = normalize_axis(axis, std::ssize(shape));
  return {element_count(std::span(shape).first(place)), shape[place],
          element_count(std::span(shape).subspan(place + 1))};
}

}  // namespace tercet

#include "tercet/plugin/view.hpp"

#include <algorithm>
#include <cstdlib>
#include <tuple>

namespace tercet::strided {
namespace {

/// Runs of axes, before and after a reshape, that hold the same elements. Axes of size 1 are in none.
struct AxisGroup {
  Ints from;
  Ints to;
};

std::vector<AxisGroup> match_axes(const Shape& from, const Shape& to) {
  std::vector<AxisGroup> groups;
  Index next_to = 0;
  Index from_size = 1;
  Index to_size = 1;
  for (Index axis = 0; axis < std::ssize(from); ++axis) {
    if (from[axis] == 1) continue;
    if (from_size == to_size) groups.emplace_back();
    groups.back().from.push_back(axis);
    for (from_size *= from[axis]; to_size < from_size; to_size *= to[next_to++]) {
      if (to[next_to] != 1) groups.back().to.push_back(next_to);
    }
  }
  return groups;
}

}  // namespace

Order channels_last(std::size_t rank) { return with_innermost(row_major(rank), {1}); }

Order with_innermost(Order order, const Ints& axes) {
  std::ranges::stable_partition(order, [&](Index axis) { return std::ranges::count(axes, axis) == 0; });
  return order;
}

Order without_axes(Order order, const Ints& removed) {
  std::erase_if(order, [&](Index axis) { return std::ranges::count(removed, axis) != 0; });
  for (Index& axis : order) axis -= std::ranges::count_if(removed, [&](Index gone) { return gone < axis; });
  return order;
}

View View::dense(Address address, ElementType type, Shape shape, const Order& order) {
  Ints strides(shape.size());
  Index stride = 1;
  for (std::size_t place = order.size(); place-- > 0; stride *= shape[order[place]]) strides[order[place]] = stride;
  return {address, type, std::move(shape), std::move(strides)};
}

Index View::size(std::span<const Index> axes) const {
  Index count = 1;
  for (const Index axis : axes) count *= shape[axis];
  return count;
}

View View::transposed(const Ints& order) const {
  return {address, type, permuted(shape, order), permuted(strides, order)};
}

View View::sliced(Index axis, Index start, Index count, Index step) const {
  View part = *this;
  part.address.bytes += start * strides[axis] * static_cast<Index>(size_of(type));
  part.shape[axis] = count;
  if (count > 1) part.strides[axis] *= step;
  return part;
}

View View::broadcast_to(const Shape& target) const {
  View result{address, type, target, Ints(target.size())};
  const std::size_t added = target.size() - shape.size();
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1) result.strides[added + axis] = strides[axis];
  }
  return result;
}

View View::repeated_to(const Shape& target) const {
  View result{address, type};
  const Index added = std::ssize(target) - rank();
  for (Index axis = 0; axis < std::ssize(target); ++axis) {
    const Index size = axis < added ? 1 : shape[axis - added];
    result.shape.insert(result.shape.end(), {target[axis] / size, size});
    result.strides.insert(result.strides.end(), {0, axis < added ? 0 : strides[axis - added]});
  }
  return result;
}

std::optional<View> View::reshaped(const Shape& target) const {
  View result{address, type, target, Ints(target.size(), 1)};
  if (size() == 0) return result;
  for (const AxisGroup& group : match_axes(shape, target)) {
    std::optional<Index> stride = merged_stride(group.from);
    if (!stride) return std::nullopt;
    for (std::size_t place = group.to.size(); place-- > 0; *stride *= target[group.to[place]]) {
      result.strides[group.to[place]] = *stride;
    }
  }
  return result;
}

Order View::order_for_reshape(const Shape& target) const {
  const Ints depth = inverse_permutation(order());
  std::vector<AxisGroup> groups = match_axes(shape, target);
  std::ranges::sort(groups, {}, [&](const AxisGroup& group) { return std::ranges::max(permuted(depth, group.from)); });
  Order result = row_major(shape.size());
  std::erase_if(result, [&](Index axis) { return shape[axis] != 1; });
  for (const AxisGroup& group : groups) result.insert(result.end(), group.from.begin(), group.from.end());
  return result;
}

Order View::order() const {
  Order axes = row_major(shape.size());
  std::ranges::sort(axes, {}, [&](Index axis) {
    const bool takes_room = shape[axis] != 1 && strides[axis] != 0;
    return std::tuple(shape[axis] != 1, takes_room ? -std::abs(strides[axis]) : INT64_MIN, axis);
  });
  return axes;
}

std::optional<Index> View::merged_stride(std::span<const Index> axes) const {
  Index stride = 0;
  Index covered = 1;
  for (std::size_t place = axes.size(); place-- > 0; covered *= shape[axes[place]]) {
    if (shape[axes[place]] == 1) continue;
    if (covered == 1) stride = strides[axes[place]];
    if (strides[axes[place]] != stride * covered) return std::nullopt;
  }
  return stride;
}

bool View::is_dense(const Order& order) const { return size() <= 1 || merged_stride(order) == 1; }

bool View::coincides_with(const View& other) const {
  return address == other.address && broadcast_to(shape).strides == other.broadcast_to(shape).strides;
}

std::optional<Index> View::row_stride(const Order& order, std::size_t column_axes) const {
  column_axes = std::min(column_axes, order.size());
  const auto columns = std::span(order).last(column_axes);
  if (size() == 0) return 0;
  if (size(columns) != 1 && merged_stride(columns) != 1) return std::nullopt;
  return merged_stride(std::span(order).first(order.size() - column_axes));
}

}  // namespace tercet::strided

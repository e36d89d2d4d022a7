#include "tercet/plugin/axes.hpp"

#include <algorithm>
#include <numeric>

#include "tercet/plugin/budget.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet {

std::int64_t normalize_axis(std::int64_t axis, std::int64_t rank) {
  if (axis < -rank || axis >= rank) fail("axis {} is out of range for rank {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Ints normalize_axes(Ints axes, std::int64_t rank) {
  std::vector<bool> is_given(std::max<std::int64_t>(rank, 0));
  for (std::int64_t& axis : axes) {
    axis = normalize_axis(axis, rank);
    if (is_given[axis]) fail("axis {} is given twice", axis);
    is_given[axis] = true;
  }
  return axes;
}

Ints axis_range(std::int64_t first, std::int64_t end) {
  const std::int64_t count = std::max<std::int64_t>((Dim(end) - first).value(), 0);
  spend(Resource::bytes, std::min(count, max_elements) * sizeof count);
  Ints axes(count);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

std::int64_t normalize_index(std::int64_t index, std::int64_t size) {
  if (index < -size || index >= size) fail("index {} is out of range for an axis of size {}", index, size);
  return index < 0 ? index + size : index;
}

PartialShape broadcast_shapes(const PartialShape& a, const PartialShape& b) {
  const PartialShape& shorter = a.size() < b.size() ? a : b;
  PartialShape result = a.size() < b.size() ? b : a;
  auto size = result.end() - std::ssize(shorter);
  for (const Dim other : shorter) {
    if (*size == 1 || (!size->known() && other != 1)) {
      *size = other;
    } else if (other != 1 && !compatible(*size, other)) {
      fail("shapes {} and {} do not broadcast", to_string(a), to_string(b));
    }
    ++size;
  }
  return result;
}

Ints row_major_strides(const Shape& shape) {
  Ints strides(shape.size());
  std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), std::int64_t{1}, std::multiplies<>());
  return strides;
}

Ints inverse_permutation(const Ints& order) {
  Ints inverse(order.size());
  for (std::int64_t place = 0; place < std::ssize(order); ++place) inverse[order[place]] = place;
  return inverse;
}

bool next_index(Ints& index, const Shape& shape) {
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (++index[axis] < shape[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

}  // namespace tercet

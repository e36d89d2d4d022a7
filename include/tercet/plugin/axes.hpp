#pragma once

#include "tercet/plugin/attributes.hpp"
#include "tercet/shape.hpp"

namespace tercet {

/// Counts a negative axis from the end. Throws if it is out of range.
std::int64_t normalize_axis(std::int64_t axis, std::int64_t rank);
/// Keeps the order. Also throws if an axis is there twice.
Ints normalize_axes(Ints axes, std::int64_t rank);
/// first, first + 1, ... up to but without `end`.
Ints axis_range(std::int64_t first, std::int64_t end);
/// Counts a negative index from the end. Throws if it is out of range.
std::int64_t normalize_index(std::int64_t index, std::int64_t size);

/// The shape that both broadcast to, as in NumPy. Throws if there is none.
PartialShape broadcast_shapes(const PartialShape& a, const PartialShape& b);
/// In elements, for a dense row-major tensor.
Ints row_major_strides(const Shape& shape);

/// Element i is `items[order[i]]`.
template <class T>
std::vector<T> permuted(const std::vector<T>& items, const Ints& order) {
  std::vector<T> result;
  result.reserve(order.size());
  for (const std::int64_t axis : order) result.push_back(items[axis]);
  return result;
}
Ints inverse_permutation(const Ints& order);

/// Steps `index` to the next position of `shape` in row-major order; false, and all zeros, after the last.
bool next_index(Ints& index, const Shape& shape);

constexpr std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }
constexpr std::int64_t round_up(std::int64_t a, std::int64_t multiple) { return ceil_div(a, multiple) * multiple; }

}  // namespace tercet

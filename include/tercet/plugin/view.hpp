#pragma once

#include <optional>
#include <span>

#include "tercet/element_type.hpp"
#include "tercet/plugin/axes.hpp"

// Tensors in a device's buffers.
namespace tercet::strided {

using Index = std::int64_t;

/// A place in one of a plan's buffers, whose own place is known only when the plan runs.
struct Address {
  std::size_t buffer = 0;
  Index bytes = 0;

  bool operator==(const Address&) const = default;
};

/// Axes from the outermost in memory to the innermost.
using Order = Ints;

inline Order row_major(std::size_t rank) { return axis_range(0, static_cast<Index>(rank)); }
Order channels_last(std::size_t rank);
/// `order` with `axes` moved to the end; both groups keep their order.
Order with_innermost(Order order, const Ints& axes);
/// The order of the other axes once these are removed, and the others numbered anew.
Order without_axes(Order order, const Ints& removed);

/// A tensor as it lies in memory. Its shape is the graph's, and its strides are free: so a transposition, a slice,
/// a broadcast and most reshapes are only other views of the same buffer.
struct View {
  Address address;
  ElementType type = f32;
  Shape shape;
  /// In elements. They may be zero or negative.
  Ints strides;

  static View dense(Address address, ElementType type, Shape shape, const Order& order);

  Index rank() const { return std::ssize(shape); }
  Index size() const { return element_count(shape); }
  Index size(std::span<const Index> axes) const;

  View transposed(const Ints& order) const;
  View sliced(Index axis, Index start, Index count, Index step = 1) const;
  View broadcast_to(const Shape& target) const;
  /// With an axis of repeats before each axis, so that reshaping it to `target` is a Tile.
  View repeated_to(const Shape& target) const;
  /// None if the elements would have to move.
  std::optional<View> reshaped(const Shape& target) const;
  /// An order close to the present one in which a dense copy can be reshaped to `target`.
  Order order_for_reshape(const Shape& target) const;

  /// By falling stride. Axes that take no room, since they have one element or repeat it, come first.
  Order order() const;
  /// The stride that walks these axes, outermost first, as if they were one; none if no single stride does.
  std::optional<Index> merged_stride(std::span<const Index> axes) const;
  bool is_contiguous(Index axis) const { return shape[axis] == 1 || strides[axis] == 1; }
  bool is_dense(const Order& order) const;
  /// Whether a view of the same shape has each of its elements in the same place.
  bool coincides_with(const View& other) const;
  /// Seen as a matrix whose columns are the last `column_axes` axes of `order`, and contiguous: its row stride.
  std::optional<Index> row_stride(const Order& order, std::size_t column_axes = 1) const;
};

}  // namespace tercet::strided

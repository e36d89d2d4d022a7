#pragma once

#include <array>
#include <functional>
#include <initializer_list>

#include "tercet/plugin/tensor_info.hpp"

// The one strided walk over tensors, on which broadcasting, reducing and data movement are built.
namespace tercet {

/// Position `index` of a walk is element `offset + sum(index[axis] * strides[axis])` of a tensor.
struct View {
  std::int64_t offset = 0;
  std::array<std::int64_t, max_rank> strides{};
};

View dense_view(const Shape& shape);
/// Of a tensor of `shape`, for a walk of `rank` axes over a shape that it broadcasts to.
View broadcast_view(const Shape& shape, std::size_t rank);

inline constexpr std::size_t max_views = 4;

/// Consecutive positions of a walk, over which each view has a constant step.
struct Run {
  std::int64_t length = 1;
  std::array<std::int64_t, max_views> start{};
  std::array<std::int64_t, max_views> step{};

  /// The element of a view at position `i` of the run.
  std::int64_t at(std::size_t view, std::int64_t i) const { return start[view] + i * step[view]; }
};

/// Visits the positions of `shape` in row-major order, in runs as long as the views allow.
void for_each_run(const Shape& shape, std::initializer_list<View> views, const std::function<void(const Run&)>& visit);

/// Copies one element for each position of `shape`, in any order. The tensors have one type.
void copy_elements(const Shape& shape, const Tensor& from, const View& source, const Tensor& to, const View& target);
/// Fills `to` in row-major order.
void copy_elements(const Shape& shape, const Tensor& from, const View& source, const Tensor& to);

/// A shape seen as [outer, size, inner] around one axis.
struct AxisSplit {
  std::int64_t outer;
  std::int64_t size;
  std::int64_t inner;
};
/// The axis may be negative.
AxisSplit split_at(const Shape& shape, std::int64_t axis);

template <class T>
T* elements_of(const Tensor& tensor) {
  return reinterpret_cast<T*>(tensor.bytes().data());
}

}  // namespace tercet

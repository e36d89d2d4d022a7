#pragma once

#include "core/ops/common.hpp"

// The ways in which indices pick elements. Each is shared by a gather and a scatter.
namespace tercet {

/// Runs of `length` elements of the data, in the order of the indices.
struct Blocks {
  Ints starts;
  std::int64_t length = 1;
};

/// Checks indices that each replace one coordinate, along `axis`, of their own position.
void check_element_indices(const TensorInfo& data, const TensorInfo& indices, Dim axis);
/// Throws if an index is out of range.
Blocks element_blocks(const Shape& data, const Tensor& indices, std::int64_t axis);

/// Checks indices whose last axis lists the leading coordinates after `batch_dims`. Gives the shape of what they pick.
PartialShape check_tuple_indices(const TensorInfo& data, const TensorInfo& indices, std::int64_t batch_dims);
/// Throws if an index is out of range.
Blocks tuple_blocks(const Shape& data, const Tensor& indices, std::int64_t batch_dims);

/// The first `batch_dims` sizes, which the data and the indices share.
PartialShape batch_shape(const TensorInfo& data, const TensorInfo& indices, std::int64_t batch_dims);

}  // namespace tercet

#include "core/ops/addressing.hpp"

#include <utility>

#include "core/ops/walk.hpp"

namespace tercet {

void check_element_indices(const TensorInfo& data, const TensorInfo& indices, Dim axis) {
  require_integer(indices, "the indices");
  require_rank(indices, data.rank(), "the indices");
  const std::int64_t indexed = normalize_axis(axis.value_or(0), data.rank());
  if (!axis.known()) return;
  for (std::int64_t other = 0; other < data.rank(); ++other) {
    if (other != indexed && indices.shape[other].value_or(0) > data.shape[other].value_or(max_elements)) {
      fail("the indices, of shape {}, reach past the data's {} on axis {}", to_string(indices.shape),
           to_string(data.shape), other);
    }
  }
}

Blocks element_blocks(const Shape& data, const Tensor& indices, std::int64_t axis) {
  axis = normalize_axis(axis, std::ssize(data));
  View others = dense_view(data);
  const std::int64_t stride = std::exchange(others.strides[axis], 0);
  Blocks blocks{to_integers(indices)};
  for_each_run(indices.shape(), {dense_view(indices.shape()), others}, [&](const Run& run) {
    for (std::int64_t i = 0; i < run.length; ++i) {
      std::int64_t& start = blocks.starts[run.at(0, i)];
      start = run.at(1, i) + normalize_index(start, data[axis]) * stride;
    }
  });
  return blocks;
}

PartialShape check_tuple_indices(const TensorInfo& data, const TensorInfo& indices, std::int64_t batch_dims) {
  require_integer(indices, "the indices");
  require_rank_between(indices, 1, max_rank, "the indices");
  if (batch_dims < 0 || batch_dims >= indices.rank() || batch_dims > data.rank()) {
    fail("batch_dims {} does not suit data of rank {} and indices of rank {}", batch_dims, data.rank(), indices.rank());
  }
  const Dim depth = indices.shape.back();
  if (!depth.known()) fail("the last size of the indices must be known before the model runs");
  if (depth.value() > data.rank() - batch_dims) {
    fail("each index has {} coordinates, too many for data of shape {}", depth.value(), to_string(data.shape));
  }
  PartialShape shape = batch_shape(data, indices, batch_dims);
  shape.insert(shape.end(), indices.shape.begin() + batch_dims, indices.shape.end() - 1);
  shape.insert(shape.end(), data.shape.begin() + batch_dims + depth.value(), data.shape.end());
  return shape;
}

Blocks tuple_blocks(const Shape& data, const Tensor& indices, std::int64_t batch_dims) {
  const std::span<const std::int64_t> sizes = data;
  const std::span<const std::int64_t> tuples = std::span(indices.shape()).first(indices.shape().size() - 1);
  const std::span<const std::int64_t> indexed = sizes.subspan(batch_dims, indices.shape().back());
  const std::int64_t batches = element_count(tuples.first(batch_dims));
  const std::int64_t per_batch = element_count(tuples.subspan(batch_dims));

  Blocks blocks{.length = element_count(sizes.subspan(batch_dims + indexed.size()))};
  blocks.starts.reserve(batches * per_batch);
  const Tensor coordinates = indices.converted(i64);
  const std::int64_t* coordinate = elements_of<std::int64_t>(coordinates);
  for (std::int64_t batch = 0; batch < batches; ++batch) {
    for (std::int64_t tuple = 0; tuple < per_batch; ++tuple) {
      std::int64_t block = batch;
      for (const std::int64_t size : indexed) block = block * size + normalize_index(*coordinate++, size);
      blocks.starts.push_back(block * blocks.length);
    }
  }
  return blocks;
}

PartialShape batch_shape(const TensorInfo& data, const TensorInfo& indices, std::int64_t batch_dims) {
  PartialShape shape(batch_dims);
  for (std::int64_t axis = 0; axis < batch_dims; ++axis) {
    shape[axis] = merge_sizes(data.shape[axis], indices.shape[axis], "the batch sizes of the data and the indices");
  }
  return shape;
}

}  // namespace tercet

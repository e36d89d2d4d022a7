#pragma once

#include "tercet/plugin/attributes.hpp"
#include "tercet/tensor.hpp"

// The ways in which TFLite packs constants.
namespace tercet::tflite {

/// One level of the tree in which a sparse tensor's elements are stored.
struct SparseLevel {
  bool is_compressed = false;
  /// Of a level that is not compressed.
  std::int64_t size = 0;
  /// The children of node n are at `positions[starts[n]]` up to `positions[starts[n + 1]]`.
  Ints starts{};
  Ints positions{};
};

struct SparseLayout {
  /// The axis that each level walks. Axis rank + k lies within the blocks of `blocked_axes[k]`.
  Ints order;
  Ints blocked_axes;
  std::vector<SparseLevel> levels;
};

/// `stored` is a list of the elements that are there. Throws if the layout does not fit it or the shape.
Tensor densify(const Tensor& stored, const Shape& shape, const SparseLayout& layout);

/// Signed numbers of 4 bits, two to a byte with the first in the low half, as i8.
Tensor unpack_nibbles(const Tensor& bytes, const Shape& shape);

}  // namespace tercet::tflite

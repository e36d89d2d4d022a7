#include "model_optimizer/tflite/stored_tensors.hpp"

#include <algorithm>
#include <utility>

#include "tercet/plugin/axes.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet::tflite {
namespace {

/// A sparse tensor has no more than so many elements for each one that is stored, above a free million.
constexpr std::int64_t max_sparsity = 1024;
constexpr std::int64_t free_elements = 1 << 20;

[[noreturn]] void fail_as_damaged() { fail("its sparse layout does not fit its shape or its elements"); }

std::int64_t checked(const Ints& list, std::int64_t index) {
  if (index < 0 || index >= std::ssize(list)) fail_as_damaged();
  return list[index];
}

class Densifier {
 public:
  Densifier(const Tensor& stored, const Shape& shape, const SparseLayout& layout)
      : stored_(stored),
        layout_(layout),
        dense_(Tensor::zeros(stored.type(), shape)),
        sizes_(shape),
        strides_(row_major_strides(shape)) {
    const std::size_t count = shape.size() + layout.blocked_axes.size();
    if (count > 2 * shape.size() || layout.order.size() != count || layout.levels.size() != count) fail_as_damaged();
    const Ints level_of = inverse_permutation(normalize_axes(layout.order, std::ssize(layout.order)));
    for (const std::int64_t axis : layout.blocked_axes) {
      const std::int64_t block = layout.levels[level_of[sizes_.size()]].size;
      if (block < 1 || axis >= std::ssize(shape) || checked(sizes_, axis) % block != 0) fail_as_damaged();
      sizes_.push_back(block);
      strides_.push_back(strides_[axis]);
      sizes_[axis] /= block;
      strides_[axis] *= block;
    }
  }

  Tensor run() {
    if (dense_.size() > 0) visit(0, 0, 0);
    return dense_;
  }

 private:
  /// `node` numbers the nodes of one depth, and so the stored elements at the last.
  void visit(std::size_t depth, std::int64_t node, std::int64_t offset) {
    if (depth == layout_.levels.size()) {
      const std::size_t width = size_of(stored_.type());
      if (node != elements_done_++ || node >= static_cast<std::int64_t>(stored_.size())) fail_as_damaged();
      std::copy_n(&stored_.bytes()[node * width], width, &dense_.bytes()[offset * width]);
      return;
    }
    const SparseLevel& level = layout_.levels[depth];
    const std::int64_t size = checked(sizes_, layout_.order[depth]);
    const std::int64_t first = level.is_compressed ? checked(level.starts, node) : node * size;
    const std::int64_t end = level.is_compressed ? checked(level.starts, node + 1) : first + size;
    if (end < first) fail_as_damaged();
    for (std::int64_t child = first; child < end; ++child) {
      const std::int64_t position = level.is_compressed ? checked(level.positions, child) : child - first;
      if (position < 0 || position >= size) fail_as_damaged();
      visit(depth + 1, child, offset + position * strides_[layout_.order[depth]]);
    }
  }

  const Tensor& stored_;
  const SparseLayout& layout_;
  Tensor dense_;
  Ints sizes_;
  Ints strides_;
  std::int64_t elements_done_ = 0;
};

}  // namespace

Tensor densify(const Tensor& stored, const Shape& shape, const SparseLayout& layout) {
  if (element_count(shape) > free_elements + max_sparsity * static_cast<std::int64_t>(stored.size())) {
    fail("it is past the limit of {} elements for each that is stored", max_sparsity);
  }
  return Densifier(stored, shape, layout).run();
}

Tensor unpack_nibbles(const Tensor& bytes, const Shape& shape) {
  if (std::cmp_not_equal(ceil_div(element_count(shape), 2), bytes.size())) {
    fail("{} bytes do not fit 4-bit numbers of shape {}", bytes.size(), to_string(shape));
  }
  Tensor codes(i8, shape);
  const std::span<const std::uint8_t> pairs = bytes.data<std::uint8_t>();
  std::size_t index = 0;
  for (std::int8_t& code : codes.data<std::int8_t>()) {
    code = static_cast<std::int8_t>(((pairs[index / 2] >> (index % 2 * 4) & 15) ^ 8) - 8);
    ++index;
  }
  return codes;
}

}  // namespace tercet::tflite

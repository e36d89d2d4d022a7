#include "plugins/gpu/constants.hpp"

#include <algorithm>
#include <cmath>

#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/memory.hpp"
#include "tercet/plugin/parallel.hpp"
#include "tercet/plugin/store.hpp"

namespace tercet::gpu {
namespace {

/// Rows that are gathered together, so that a transposition uses whole cache lines.
constexpr Index block_rows = 16;
/// The least magnitude that rounds to infinity in f16.
constexpr float half_limit = 65520;

Index row_start(const View& view, Index row) {
  Index offset = 0;
  for (Index axis = view.rank() - 1; axis-- > 0; row /= view.shape[axis])
    offset += row % view.shape[axis] * view.strides[axis];
  return offset;
}

void gather_rows(const float* source, const View& view, Index begin, Index end, const Tensor& result) {
  const Index length = result.shape().back();
  const Tensor block = Tensor::zeros(f32, {end - begin, length});
  float* const rows = block.data<float>().data();
  for (Index first = begin; first < end; first += block_rows) {
    const Index count = std::min(block_rows, end - first);
    std::array<Index, block_rows> starts{};
    for (Index row = 0; row < count; ++row) starts[row] = row_start(view, first + row);
    for (Index column = 0; column < view.shape.back(); ++column) {
      for (Index row = 0; row < count; ++row) {
        rows[(first - begin + row) * length + column] = source[starts[row] + column * view.strides.back()];
      }
    }
  }
  for (const float weight : result.type() == f16 ? block.data<float>() : std::span<float>()) {
    if (std::abs(weight) >= half_limit && std::isfinite(weight))
      fail("the weight {} is past the range of f16; use f32", weight);
  }
  const Tensor converted = block.converted(result.type());
  std::ranges::copy(converted.bytes(), result.bytes().data() + begin * length * size_of(result.type()));
}

}  // namespace

Constant Constants::plain(Value value) {
  const Tensor& tensor = value.known();
  Constant& constant = made_[std::to_string(value.id())];
  if (constant.memory) return constant;
  constant = {card_.upload(tensor.bytes()), tensor.type(), tensor.shape()};
  release_mapped_pages(tensor.bytes());
  return constant;
}

Constant Constants::packed(Value value, std::string_view form, ElementType type, const Shape& shape,
                           const std::function<void(const Tensor&)>& fill) {
  const std::string key =
      std::to_string(value.id()).append(" ").append(form).append(to_string(type)) + to_string(shape);
  Constant& constant = made_[key];
  if (constant.memory) return constant;
  const Tensor tensor = store_.packed(key, std::span(&value.known(), 1), type, shape, fill);
  constant = {card_.upload(tensor.bytes()), type, shape};
  release_mapped_pages(tensor.bytes());
  return constant;
}

Constant Constants::rearranged(Value value, const View& view, ElementType type, Index chunk) {
  Shape shape = view.shape;
  shape.back() = round_up(shape.back(), chunk);
  return packed(value, to_string(view.strides), type, shape, [&](const Tensor& result) {
    if (result.size() == 0) return;
    const Index grain = round_up(ceil_div(1 << 16, shape.back()), block_rows);
    for_ranges(static_cast<Index>(result.size()) / shape.back(), grain, [&](Index begin, Index end) {
      gather_rows(value.known().data<float>().data(), view, begin, end, result);
    });
  });
}

}  // namespace tercet::gpu

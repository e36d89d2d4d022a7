#include "tercet/plugin/view_ops.hpp"

#include <algorithm>

#include "tercet/plugin/movement.hpp"
#include "tercet/plugin/ops.hpp"

bool tercet::is_view(const Node& node) {
  return node.is(ops::Reshape) || node.is(ops::Squeeze) || node.is(ops::Unsqueeze);
}

bool tercet::is_view_or_transpose(const Node& node) { return is_view(node) || node.is(ops::Transpose); }

namespace tercet::strided {

using namespace ops;

const std::vector<const Op*>& view_ops() {
  static const std::vector list{&Reshape, &Squeeze, &Unsqueeze,    &Transpose,   &Broadcast,
                                &Slice,   &Tile,    &DepthToSpace, &SpaceToDepth};
  return list;
}

View view_after(const Op& op, const Operands& operands, View x, const Shape& output, const Reshaper& reshape) {
  if (&op == &Transpose) return x.transposed(to_integers(operands[1].value));
  if (&op == &Broadcast) return x.broadcast_to(output);
  if (&op == &Slice) {
    for (Index axis = 0; const auto& [start, step, count] : resolve_slice(operands))
      x = x.sliced(axis++, start, count, step);
    return x;
  }
  if (&op == &Tile) x = x.repeated_to(output);
  if (&op == &DepthToSpace || &op == &SpaceToDepth) {
    const auto [split, order] = resolve_block_shuffle(op, operands.attributes, x.shape);
    x = reshape(x, split).transposed(order);
  }
  return reshape(x, output);
}

View picked(const View& x, Index axis, Index index, const Shape& output) {
  axis = normalize_axis(axis, x.rank());
  return x.sliced(axis, normalize_index(index, x.shape[axis]), 1).reshaped(output).value();
}

View cropped(View x, Ints& begin, const Shape& output) {
  for (Index axis = 0; axis < x.rank(); ++axis) {
    const Index first = std::clamp<Index>(-begin[axis], 0, x.shape[axis]);
    begin[axis] = std::clamp<Index>(begin[axis], 0, output[axis]);
    x = x.sliced(axis, first, std::min(x.shape[axis] - first, output[axis] - begin[axis]));
  }
  return x;
}

}  // namespace tercet::strided

#pragma once

#include "tercet/plugin/op.hpp"
#include "tercet/plugin/view.hpp"

// The data movement ops, for a device whose tensors are strided views.
namespace tercet::strided {

/// The ops whose output is another view of their first input, or of a copy of it.
const std::vector<const Op*>& view_ops();

/// Gives a view that shape, by way of a copy if its elements have to move.
using Reshaper = std::function<View(const View&, const Shape&)>;

/// The output of one of `view_ops` on `x`. The operands' sizes are known, and the output has elements.
View view_after(const Op& op, const Operands& operands, View x, const Shape& output, const Reshaper& reshape);

/// The output of a Gather of one index. Throws if that is out of range.
View picked(const View& x, Index axis, Index index, const Shape& output);

/// What a Pad with these pads leaves of `x`. `begin` becomes the place in the output where that starts.
View cropped(View x, Ints& begin, const Shape& output);

}  // namespace tercet::strided

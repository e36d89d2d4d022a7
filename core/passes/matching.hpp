#pragma once

#include <algorithm>
#include <limits>

#include "core/passes/patch.hpp"
#include "tercet/plugin/axes.hpp"
#include "tercet/plugin/elementwise.hpp"
#include "tercet/plugin/movement.hpp"
#include "tercet/plugin/ops.hpp"

// The questions that rules ask about nodes and constants.
namespace tercet::passes {

inline constexpr double infinity = std::numeric_limits<double>::infinity();

const Ops& reduction_ops();
/// Plain, grouped and transposed.
const Ops& convolution_ops();

template <class T>
bool contains(const std::vector<T>& items, const std::type_identity_t<T>& item) {
  return std::find(items.begin(), items.end(), item) != items.end();
}
inline bool is_one_of(const Node& node, const Ops& ops) { return contains(ops, node.op); }
inline bool is_one_of(const Node& node, std::initializer_list<const Op*> ops) {
  return std::find(ops.begin(), ops.end(), node.op) != ops.end();
}
/// Whether it is a Gather or GatherND whose known indices list all of its data, in order.
bool gathers_all_in_order(const Node& node);

/// The node that makes the value, if it is of this op.
inline const Node* made_by(Value value, const Op& op) { return value.node->is(op) ? value.node : nullptr; }
/// Likewise, if its second input is also known. Commutative ops have their constant there.
const Node* made_with_constant(Value value, const Op& op);

/// Constants up to this many elements are merged with equal ones, and cheap to copy.
inline constexpr std::size_t small_constant = 1024;
/// What a patch that rewrites the constant must absorb: a large one that others read too would be there twice.
inline Nodes constant_if_large(Value constant) {
  return constant.known().size() > small_constant ? Nodes{constant.node} : Nodes{};
}

/// The element of a known tensor that has only one.
std::optional<double> scalar_of(Value value);
/// Whether the value is known, and all of its elements are `number`.
bool is_all(Value value, double number);
/// Whether a model's constant is `expected`, written with four digits or stored as f16.
bool is_about(double constant, double expected);

/// The elements of a known list of axes, none negative.
std::optional<Ints> known_axes(Value axes, std::int64_t rank);
/// The attribute "axis", not negative.
std::int64_t axis_of(const Node& node);
/// A Transpose's.
Ints order_of(const Node& transpose);
/// The order that swaps the last two axes. Empty below rank 2.
Ints matrix_transposition(std::int64_t rank);
/// The target of a Reshape that does what this transposition does, if it moves only sizes of 1. The first axis
/// must stay even so: it is the batch of a model that may be reshaped later.
std::optional<Ints> transposition_as_target(const PartialShape& shape, const Ints& order);
/// The shape with ones in front, up to `rank`.
Shape padded_to_rank(Shape shape, std::int64_t rank);

/// A layer's data, looked at from before the Transpose that makes it, if one does.
struct DataSource {
  explicit DataSource(Value data);
  /// The data as it is once `replacement` stands for `value`.
  Value rebuilt(const PatchBuilder& build, Value replacement) const;

  Value value;
  /// Axis i of the data is axis `order[i]` of `value`.
  Ints order;
  /// The Transpose, or nothing.
  Nodes between;
};

/// `x` transposed, in one step if it is a Transpose itself, and in none if the two cancel.
Value transposed(const Builder& build, Value x, const Ints& order);
/// Runs the node's reference kernel. An error names the layer.
std::vector<Tensor> evaluate(const Node& node, std::span<const Tensor> inputs);
/// The result of an op with default attributes.
Tensor compute(const Op& op, std::initializer_list<Tensor> inputs);

}  // namespace tercet::passes

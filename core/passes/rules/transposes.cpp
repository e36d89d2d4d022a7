#include "core/passes/rules/transposes.hpp"

#include "core/passes/matching.hpp"
#include "core/passes/rules/rules.hpp"
#include "tercet/plugin/view.hpp"

namespace tercet::passes {
namespace {

Proposal merge_transposes(const Node& root, const Context&) {
  const Ints order = order_of(root);
  if (std::ranges::is_sorted(order)) return forward(root.inputs[0]);
  if (!root.inputs[0].node->is(ops::Transpose)) return {};
  return Patch{.build = [order, &root](const PatchBuilder& build) { return transposed(build, root.inputs[0], order); }};
}

Proposal transpose_as_flag(const Node& root, const Context& context) {
  for (const std::size_t side : {0, 1}) {
    const Node* transpose = made_by(root.inputs[side], ops::Transpose);
    if (transpose == nullptr || order_of(*transpose) != matrix_transposition(transpose->output().rank())) continue;
    // One that stays for other readers might later be built a second time, by a rule that takes the flag off.
    if (!transpose->inputs[0].known() && context.uses(transpose->output()) > 1) continue;
    return Patch{.build = [side, transpose, &root](const PatchBuilder& build) {
      const std::string_view flag = side == 0 ? "transpose_a" : "transpose_b";
      std::vector<Value> inputs = root.inputs;
      inputs[side] = transpose->inputs[0];
      Attributes attributes = root.attributes;
      attributes.set(flag, !attributes.flag(flag));
      return build(ops::MatMul, inputs, attributes);
    }};
  }
  return {};
}

// Each rule below absorbs one Transpose before its root, and builds at most one behind it.

/// `before` makes the root's result from data that is not transposed; `order` is then applied to it.
Patch sunk(const Node* transpose, const Ints& order, const std::function<Value(const PatchBuilder&)>& before) {
  return {{transpose},
          [=](const PatchBuilder& build) { return transposed(build.as(*transpose), before(build), order); }};
}

bool is_transposed_by(Value value, const Ints& order) {
  return value.node->is(ops::Transpose) && order_of(*value.node) == order;
}

/// Whether `untransposed` needs no new Transpose for it.
bool can_untranspose(Value operand, const Ints& order) {
  return is_transposed_by(operand, order) || operand.known() || element_count(operand.shape()) == 1 ||
         (is_view(*operand.node) && transposition_as_target(operand.shape(), inverse_permutation(order)));
}

/// An operand as it must be beside data that `order` has not been applied to.
Value untransposed(const Builder& build, Value operand, const Ints& order) {
  if (is_transposed_by(operand, order)) return operand.node->inputs[0];
  if (element_count(operand.shape()) == 1) return operand;
  const Ints back = inverse_permutation(order);
  if (operand.known()) return transposed_constant(build, operand, back);
  if (can_untranspose(operand, order)) return build.reshape(operand, *transposition_as_target(operand.shape(), back));
  return transposed(build, build.unsqueeze(operand, axis_range(0, std::ssize(back) - operand.rank())), back);
}

/// Elementwise ops, Concat and softmax.
Proposal through_operands(const Node& root, const Context& context, bool may_add_transposes) {
  const Node* transpose = nullptr;
  for (const Value input : root.inputs) {
    if (!input.node->is(ops::Transpose) || input.rank() != root.output().rank()) continue;
    if (transpose == nullptr || context.uses(input) < context.uses(transpose->output())) transpose = input.node;
  }
  if (transpose == nullptr) return {};
  const Ints order = order_of(*transpose);
  const auto is_free = [&](Value input) { return can_untranspose(input, order); };
  if (!may_add_transposes && !std::ranges::all_of(root.inputs, is_free)) return {};
  return sunk(transpose, order, [order, &root](const PatchBuilder& build) {
    std::vector<Value> inputs = root.inputs;
    for (Value& input : inputs) input = untransposed(build, input, order);
    Attributes attributes = root.attributes;
    if (attributes.find("axis") != nullptr) attributes.set("axis", order[axis_of(root)]);
    return build(*root.op, inputs, attributes);
  });
}

/// Ops that take their axes as an input.
Proposal through_axes(const Node& root, const Context&) {
  const Node* transpose = made_by(root.inputs[0], ops::Transpose);
  if (transpose == nullptr) return {};
  const Ints order = order_of(*transpose);
  const std::size_t place = root.is(ops::Slice) ? 4 : is_one_of(root, {&ops::Interpolate, &ops::Gather}) ? 2 : 1;
  const std::optional<Ints> axes = known_axes(root.inputs[place], std::ssize(order));
  // A Squeeze with no axes removes every size of 1.
  if (!axes || axes->empty()) return {};
  const Ints sources = permuted(order, *axes);
  // Devices are quick at these only over the last axes.
  const auto is_leading = [&](std::int64_t axis) { return axis < std::ssize(order) - std::ssize(sources); };
  if (is_one_of(root, {&ops::MVN, &ops::Interpolate}) && std::ranges::any_of(sources, is_leading)) return {};

  const bool drops_axes = root.output().rank() < std::ssize(order);
  return sunk(transpose, drops_axes ? strided::without_axes(order, sources) : order,
              [=, &root](const PatchBuilder& build) {
                std::vector<Value> inputs = root.inputs;
                inputs[0] = transpose->inputs[0];
                inputs[place] = inputs[place].rank() == 0 ? build.integer(sources[0]) : build.integers(sources);
                return build.copy(root, inputs);
              });
}

/// Pad and Tile, which take a number for each axis.
Proposal through_lists(const Node& root, const Context&) {
  const Node* transpose = made_by(root.inputs[0], ops::Transpose);
  if (transpose == nullptr) return {};
  const Ints order = order_of(*transpose);
  const std::size_t lists = root.is(ops::Pad) ? 2 : 1;
  for (const Value list : std::span(root.inputs).subspan(1, lists)) {
    if (list.shape() != PartialShape{std::ssize(order)}) return {};
  }
  return sunk(transpose, order, [=, &root](const PatchBuilder& build) {
    std::vector<Value> inputs = root.inputs;
    inputs[0] = transpose->inputs[0];
    for (Value& list : std::span(inputs).subspan(1, lists)) {
      const Value moved = build(ops::Gather, {list, build.integers(inverse_permutation(order)), build.integer(0)});
      list = moved.known() ? build.constant(moved.known()) : moved;
    }
    return build.copy(root, inputs);
  });
}

/// A Transpose is not kept only to be measured.
Proposal shape_of_transpose(const Node& root, const Context&) {
  const Node* transpose = made_by(root.inputs[0], ops::Transpose);
  if (transpose == nullptr) return {};
  return Patch{.build = [transpose, &root](const PatchBuilder& build) {
    return build(ops::Gather, {build.copy(root, {transpose->inputs[0]}), transpose->inputs[1], build.integer(0)});
  }};
}

Proposal through_any(const Node& root, const Context& context) {
  if (is_one_of(root, {&ops::Pad, &ops::Tile})) return through_lists(root, context);
  const bool takes_axes = is_one_of(root, {&ops::Slice, &ops::Squeeze, &ops::CumSum, &ops::MVN, &ops::Interpolate});
  return takes_axes || is_one_of(root, reduction_ops()) ? through_axes(root, context)
                                                        : through_operands(root, context, false);
}

Proposal through_any_if_shared_too(const Node& root, const Context& context) {
  Proposal patch = through_any(root, context);
  if (patch) patch->absorbed.clear();
  return patch;
}

Proposal through_any_operands(const Node& root, const Context& context) {
  Proposal patch;
  if (!root.is(ops::Gather)) {
    patch = through_operands(root, context, true);
  } else if (root.inputs[1].rank() <= 1 && root.attributes.integer("batch_dims") == 0) {
    patch = through_axes(root, context);
  }
  if (patch) patch->absorbed.clear();
  return patch;
}

Ops permeable_ops() {
  using namespace ops;
  Ops all{&PRelu, &Concat, &Softmax, &LogSoftmax, &Pad, &Tile, &Slice, &Squeeze, &CumSum, &MVN, &Interpolate};
  for (const Ops* group : {&unary_ops(), &broadcasting_ops(), &reduction_ops()}) {
    all.insert(all.end(), group->begin(), group->end());
  }
  return all;
}

}  // namespace

Value transposed_constant(const Builder& build, Value constant, const Ints& order) {
  if (constant.known().size() == 1) return constant;
  const Tensor aligned = constant.known().reshaped(padded_to_rank(constant.known().shape(), std::ssize(order)));
  return build.constant(compute(ops::Transpose, {aligned, Tensor::copy_of(i64, {std::ssize(order)}, order.data())}));
}

Rules transpose_merging_rules() { return {{{&ops::Transpose}, merge_transposes}, {{&ops::MatMul}, transpose_as_flag}}; }

Rules transpose_sinking_rules() { return {{permeable_ops(), through_any}, {{&ops::ShapeOf}, shape_of_transpose}}; }

Rules shared_transpose_sinking_rules() {
  return {{permeable_ops(), through_any_if_shared_too}, {{&ops::ShapeOf}, shape_of_transpose}};
}

Rules eager_transpose_sinking_rules() {
  Ops roots = broadcasting_ops();
  roots.insert(roots.end(), {&ops::Concat, &ops::Gather});
  return {{roots, through_any_operands}};
}

}  // namespace tercet::passes

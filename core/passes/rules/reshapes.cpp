#include "core/passes/matching.hpp"
#include "core/passes/rules/rules.hpp"

namespace tercet::passes {
namespace {

constexpr int max_view_chain = 4;

/// Shape arithmetic in which the unknown sizes turn out not to matter.
Proposal decided_elements(const Node& root, const Context& context) {
  const std::optional<Terms> terms = context.facts.elements(root.output());
  if (!terms || std::ranges::any_of(*terms, is_symbol)) return {};
  return Patch{.build = [terms, &root](const PatchBuilder& build) {
    const Value result = root.output();
    return build.constant(Tensor::copy_of(i64, to_shape(result.shape()), terms->data()).converted(result.type()));
  }};
}

/// Views that end at the sizes at which they started.
Proposal round_trip(const Node& root, const Context& context) {
  const Terms sizes = context.facts.sizes(root.output());
  const Node* view = &root;
  for (int depth = 0; depth < max_view_chain && is_view(*view); ++depth, view = view->inputs[0].node) {
    if (context.facts.sizes(view->inputs[0]) == sizes) return forward(view->inputs[0]);
  }
  return {};
}

/// A constant target, with special zeros, that takes `source` to the sizes that the Reshape gives.
std::optional<Ints> constant_target(const Node& reshape, Value source, const SizeFacts& facts) {
  std::optional<Terms> target = facts.elements(reshape.inputs[1]);
  if (!target) return std::nullopt;
  const Terms own = facts.sizes(reshape.inputs[0]);
  const Terms available = facts.sizes(source);
  for (std::size_t axis = 0; axis < target->size(); ++axis) {
    Term& term = (*target)[axis];
    const bool copies = term == 0 && reshape.attributes.flag("special_zero");
    if (copies) term = own.at(axis);
    if ((copies || is_symbol(term)) && axis < available.size() && available[axis] == term) {
      term = 0;
    } else if (term == 0) {
      return std::nullopt;
    }
  }
  const auto symbol = std::ranges::find_if(*target, is_symbol);
  if (symbol == target->end()) return target;
  // What is left decides one size, unless another may be 0.
  if (std::ranges::count_if(*target, [](Term term) { return term <= 0; }) > 1) return std::nullopt;
  *symbol = -1;
  return target;
}

Proposal reshape_from(const Node& root, Value source, const Context& context) {
  if (const std::optional<Ints> target = constant_target(root, source, context.facts)) {
    return Patch{.build = [=](const PatchBuilder& build) { return build.reshape(source, *target); }};
  }
  if (source == root.inputs[0] || root.attributes.flag("special_zero")) return {};
  return Patch{
      .build = [source, &root](const PatchBuilder& build) { return build.copy(root, {source, root.inputs[1]}); }};
}

Proposal fix_target(const Node& root, const Context& context) {
  return root.inputs[1].known() ? std::nullopt : reshape_from(root, root.inputs[0], context);
}

std::optional<Ints> target_for(const Node& node) {
  return node.is(ops::Transpose) ? transposition_as_target(node.inputs[0].shape(), order_of(node)) : std::nullopt;
}

Proposal transpose_of_view(const Node& root, const Context&) {
  const std::optional<Ints> target = is_view(*root.inputs[0].node) ? target_for(root) : std::nullopt;
  if (!target) return {};
  return Patch{.build = [target, &root](const PatchBuilder& build) { return build.reshape(root.inputs[0], *target); }};
}

Proposal reshape_of_view(const Node& root, const Context& context) {
  const Node& inner = *root.inputs[0].node;
  return is_view(inner) || target_for(inner) ? reshape_from(root, inner.inputs[0], context) : std::nullopt;
}

Proposal gather_as_reshape(const Node& root, const Context&) {
  if (!gathers_all_in_order(root)) return {};
  return Patch{.build = [&](const PatchBuilder& build) {
    return build.reshape(root.inputs[0], to_shape(root.output().shape()));
  }};
}

/// Matrices that are stacked along one axis, transposed, and given their leading axes back.
Proposal transposition_between_reshapes(const Node& root, const Context& context) {
  const Node* transpose = made_by(root.inputs[0], ops::Transpose);
  const Node* stack = transpose != nullptr ? made_by(transpose->inputs[0], ops::Reshape) : nullptr;
  if (stack == nullptr || stack->output().rank() < 2 || stack->inputs[0].rank() < 2) return {};
  if (order_of(*transpose) != matrix_transposition(stack->output().rank())) return {};

  const Value x = stack->inputs[0];
  const Terms sizes = context.facts.sizes(x);
  const Terms stacked = context.facts.sizes(stack->output());
  if (!std::equal(sizes.end() - 2, sizes.end(), stacked.end() - 2)) return {};
  const Ints order = matrix_transposition(x.rank());
  const Terms swapped = permuted(sizes, order);
  if (context.facts.sizes(root.output()) != swapped && context.facts.elements(root.inputs[1]) != swapped) return {};
  return Patch{{transpose}, [=](const PatchBuilder& build) { return transposed(build, x, order); }, transpose};
}

/// Matrices that are transposed on both sides of a Reshape of their leading axes.
Proposal reshape_between_transpositions(const Node& root, const Context&) {
  const Node* reshape = made_by(root.inputs[0], ops::Reshape);
  const Node* inner = reshape != nullptr ? made_by(reshape->inputs[0], ops::Transpose) : nullptr;
  if (inner == nullptr || inner->output().rank() < 2 || root.output().rank() < 2) return {};
  const PartialShape& regrouped = reshape->output().shape();
  if (order_of(root) != matrix_transposition(root.output().rank()) || element_count(regrouped).value_or(0) == 0)
    return {};
  if (!std::equal(regrouped.end() - 2, regrouped.end(), inner->output().shape().end() - 2)) return {};
  const auto merged = [inner, &root](const PatchBuilder& build) {
    const Value matrices = transposed(build.as(*inner), inner->output(), matrix_transposition(inner->output().rank()));
    return build.reshape(matrices, to_shape(root.output().shape()));
  };
  return Patch{{reshape, inner}, merged, reshape};
}

/// A group norm, with a group's channels and its pixels made one axis. Apart, they need no copy on channels last.
Proposal groups_apart_from_pixels(const Node& root, const Context& context) {
  const Node* norm = made_by(root.inputs[0], ops::MVN);
  const Node* merge = norm != nullptr ? made_by(norm->inputs[0], ops::Reshape) : nullptr;
  if (merge == nullptr || merge->output().rank() != 3 || known_axes(norm->inputs[1], 3) != Ints{2}) return {};
  const Value x = merge->inputs[0];
  const Terms sizes = context.facts.sizes(x);
  const Terms merged = context.facts.sizes(merge->output());
  if (x.rank() < 3 || merged[0] != sizes[0] || merged[1] <= 1 || sizes[1] <= merged[1] || sizes[1] % merged[1] != 0)
    return {};
  if (context.facts.elements(root.inputs[1]) != sizes && context.facts.sizes(root.output()) != sizes) return {};
  const auto regrouped = [=, &root](const PatchBuilder& build) {
    const Value groups = build.as(*merge).reshape(x, {0, merged[1], sizes[1] / merged[1], -1});
    return build.copy(root, {build.copy(*norm, {groups, build.integers({2, 3})}), root.inputs[1]});
  };
  return Patch{{norm, merge}, regrouped};
}

}  // namespace

Rules reshape_rules() {
  using namespace ops;
  return {{{&Gather, &Slice, &Equal, &Select}, decided_elements},
          {{&Reshape, &Squeeze, &Unsqueeze}, round_trip},
          {{&Reshape}, transposition_between_reshapes},
          {{&Reshape}, groups_apart_from_pixels},
          {{&Reshape}, reshape_of_view},
          {{&Reshape}, fix_target},
          {{&Transpose}, transpose_of_view},
          {{&Transpose}, reshape_between_transpositions},
          {{&Gather, &GatherND}, gather_as_reshape}};
}

}  // namespace tercet::passes

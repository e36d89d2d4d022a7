#include <cmath>

#include "core/passes/matching.hpp"
#include "core/passes/rules/rules.hpp"

namespace tercet::passes {
namespace {

Proposal constant_second(const Node& root, const Context&) {
  if (!root.inputs[0].known() || root.inputs[1].known()) return {};
  return Patch{.build = [&](const PatchBuilder& build) { return build.copy(root, {root.inputs[1], root.inputs[0]}); }};
}

Proposal subtract_as_add(const Node& root, const Context&) {
  const Value constant = root.inputs[1];
  if (!constant.known() || !is_float(constant.type())) return {};
  return Patch{constant_if_large(constant), [constant, &root](const PatchBuilder& build) {
                 return build(ops::Add, {root.inputs[0], build.constant(compute(ops::Negative, {constant.known()}))});
               }};
}

Proposal divide_as_multiply(const Node& root, const Context& context) {
  const Value divisor = root.inputs[1];
  if (!divisor.known() || divisor.type() != f32 || context.needs_exact_result) return {};
  const Tensor reciprocal = divisor.known().clone();
  for (float& element : reciprocal.data<float>()) {
    if (!std::isnormal(element) || !std::isnormal(1 / element)) return {};
    element = 1 / element;
  }
  return Patch{constant_if_large(divisor), [reciprocal, &root](const PatchBuilder& build) {
                 return build(ops::Multiply, {root.inputs[0], build.constant(reciprocal)});
               }};
}

/// Whether the nodes just before it show that no element is negative, or a zero with a sign, as in a variance.
bool is_unsigned(Value value, int depth = 5) {
  if (const std::optional<double> number = scalar_of(value)) return !std::signbit(*number);
  const Node& node = *value.node;
  if (is_one_of(node, {&ops::Abs, &ops::Exp})) return true;
  if (node.is(ops::Multiply) && node.inputs[0] == node.inputs[1]) return true;
  if (depth == 0) return false;
  const auto holds_for = [&](Value input) { return is_unsigned(input, depth - 1); };
  if (is_one_of(node, {&ops::Add, &ops::Multiply, &ops::Divide})) return std::ranges::all_of(node.inputs, holds_for);
  const bool keeps_signs = is_view_or_transpose(node) || is_one_of(node, {&ops::ReduceSum, &ops::ReduceMean});
  return keeps_signs && holds_for(node.inputs[0]);
}

/// Power by 0.5 differs from Sqrt at minus infinity and minus zero.
Proposal simple_power(const Node& root, const Context&) {
  const Value x = root.inputs[0];
  const std::optional<double> exponent = scalar_of(root.inputs[1]);
  if (!is_float(x.type()) || (exponent != 2 && (exponent != 0.5 || !is_unsigned(x)))) return {};
  return Patch{.build = [=](const PatchBuilder& build) {
    return exponent == 2 ? build(ops::Multiply, {x, x}) : build(ops::Sqrt, {x});
  }};
}

struct Bounds {
  double low = -infinity;
  double high = infinity;
};

/// The range to which the node limits its first input, if that is all it does.
std::optional<Bounds> bounds_of(const Node& node) {
  if (!is_float(node.output().type())) return std::nullopt;
  Bounds bounds;
  if (node.is(ops::Relu)) {
    bounds.low = 0;
  } else if (node.is(ops::Clamp)) {
    bounds = {node.attributes.real("min"), node.attributes.real("max")};
  } else if (is_one_of(node, {&ops::Maximum, &ops::Minimum}) && node.inputs[1].rank() <= node.inputs[0].rank()) {
    (node.is(ops::Maximum) ? bounds.low : bounds.high) = scalar_of(node.inputs[1]).value_or(std::nan(""));
  } else {
    return std::nullopt;
  }
  return bounds.low <= bounds.high ? std::optional(bounds) : std::nullopt;
}

Value clamped(const Builder& build, Value x, Bounds bounds) {
  if (bounds.high == infinity && bounds.low == -infinity) return x;
  if (bounds.high == infinity && bounds.low == 0) return build(ops::Relu, {x});
  return build(ops::Clamp, {x}, {{"min", bounds.low}, {"max", bounds.high}});
}

Proposal merge_bounds(const Node& root, const Context&) {
  const Node* first = root.inputs[0].node;
  const std::optional<Bounds> inner = bounds_of(*first);
  const std::optional<Bounds> outer = inner ? bounds_of(root) : std::nullopt;
  if (!outer) return {};
  if (outer->low <= inner->low && inner->high <= outer->high) return forward(first->output());
  const Bounds both{std::clamp(inner->low, outer->low, outer->high), std::clamp(inner->high, outer->low, outer->high)};
  return Patch{{first}, [=](const PatchBuilder& build) { return clamped(build, first->inputs[0], both); }, first};
}

Proposal simplest_bounds(const Node& root, const Context&) {
  const std::optional<Bounds> bounds = bounds_of(root);
  if (!bounds) return {};
  const bool has_simpler_form = bounds->high == infinity && (bounds->low == 0 || bounds->low == -infinity);
  if (root.is(ops::Clamp) && !has_simpler_form) return {};
  return Patch{.build = [bounds, &root](const PatchBuilder& build) { return clamped(build, root.inputs[0], *bounds); }};
}

}  // namespace

Rules arithmetic_rules() {
  using namespace ops;
  return {{{&Add, &Multiply, &Maximum, &Minimum, &LogicalAnd, &LogicalOr}, constant_second},
          {{&Subtract}, subtract_as_add},
          {{&Divide}, divide_as_multiply},
          {{&Power}, simple_power},
          {{&Relu, &Clamp, &Maximum, &Minimum}, merge_bounds},
          {{&Clamp, &Maximum, &Minimum}, simplest_bounds}};
}

}  // namespace tercet::passes

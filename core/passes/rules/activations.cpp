#include <array>
#include <cmath>
#include <numbers>

#include "core/passes/matching.hpp"
#include "core/passes/rules/rules.hpp"

namespace tercet::passes {
namespace {

constexpr int max_depth = 6;

/// Coefficients of 1, x, x^2 and x^3.
using Cubic = std::array<double, 4>;

bool matches(const Cubic& found, const Cubic& expected) { return std::ranges::equal(found, expected, is_about); }

std::optional<Cubic> product(const Cubic& a, const Cubic& b) {
  Cubic result{};
  for (std::size_t i = 0; i < a.size(); ++i) {
    for (std::size_t j = 0; j < b.size(); ++j) {
      if (a[i] == 0 || b[j] == 0) continue;
      if (i + j >= result.size()) return std::nullopt;
      result[i + j] += a[i] * b[j];
    }
  }
  return result;
}

/// The value as a polynomial in x, however it is bracketed. Adds the nodes between the two to `pieces`.
std::optional<Cubic> as_cubic(Value value, Value x, Nodes& pieces, int depth = max_depth) {
  if (value == x) return Cubic{0, 1, 0, 0};
  if (const std::optional<double> number = scalar_of(value)) return Cubic{*number, 0, 0, 0};
  const Node& node = *value.node;
  if (depth == 0 || !is_one_of(node, {&ops::Add, &ops::Multiply, &ops::Power})) return std::nullopt;
  std::optional<Cubic> left = as_cubic(node.inputs[0], x, pieces, depth - 1);
  const std::optional<Cubic> right = left ? as_cubic(node.inputs[1], x, pieces, depth - 1) : std::nullopt;
  if (!right) return std::nullopt;
  pieces.push_back(&node);
  if (node.is(ops::Multiply)) return product(*left, *right);
  if (node.is(ops::Power)) {
    return *left == Cubic{0, 1, 0, 0} && *right == Cubic{3, 0, 0, 0} ? std::optional(Cubic{0, 0, 0, 1}) : std::nullopt;
  }
  std::ranges::transform(*left, *right, left->begin(), std::plus());
  return left;
}

/// The value before a Multiply or Add by a scalar, or null.
Value before_scalar_step(Value value) {
  const Node& node = *value.node;
  return is_one_of(node, {&ops::Add, &ops::Multiply}) && scalar_of(node.inputs[1]) ? node.inputs[0] : Value{};
}

bool clamps_to(const Node& node, double high) {
  return node.is(ops::Clamp) && node.attributes.real("min") == 0 && node.attributes.real("max") == high;
}

/// SoftPlus(x) or log(exp(x) + 1). Adds its nodes to `pieces`.
bool is_soft_plus(const Node& node, Value x, Nodes& pieces) {
  Nodes steps{&node};
  if (node.is(ops::Log)) {
    const Node* sum = made_by(node.inputs[0], ops::Add);
    if (sum == nullptr || scalar_of(sum->inputs[1]) != 1) return false;
    steps = {&node, sum, sum->inputs[0].node};
  }
  if (!steps.back()->is(node.is(ops::Log) ? ops::Exp : ops::SoftPlus) || steps.back()->inputs[0] != x) return false;
  pieces.insert(pieces.end(), steps.begin(), steps.end());
  return true;
}

/// An activation that is x * gain * (offset + core(...)).
struct Gated {
  const Op* op = nullptr;
  double gain = 1;
  double offset = 0;
  Attributes attributes{};
};

std::optional<Gated> activation_with_core(const Node& core, Value x, Nodes& pieces) {
  pieces.push_back(&core);
  if (core.is(ops::Tanh) && is_soft_plus(*core.inputs[0].node, x, pieces)) return Gated{&ops::Mish};
  const std::optional<Cubic> argument = as_cubic(core.inputs[0], x, pieces);
  if (!argument) return std::nullopt;
  if (*argument == Cubic{0, 1, 0, 0}) {
    if (core.is(ops::Sigmoid)) return Gated{&ops::Swish};
    if (core.is(ops::HSigmoid)) return Gated{&ops::HSwish};
  }
  if (clamps_to(core, 6) && matches(*argument, {3, 1, 0, 0})) return Gated{&ops::HSwish, 1.0 / 6};
  if (core.is(ops::Erf) && matches(*argument, {0, 1 / std::numbers::sqrt2, 0, 0})) {
    return Gated{&ops::Gelu, 0.5, 1, {{"approximation_mode", std::string("erf")}}};
  }
  constexpr double slope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  if (core.is(ops::Tanh) && matches(*argument, {0, slope, 0, slope * 0.044715})) {
    return Gated{&ops::Gelu, 0.5, 1, {{"approximation_mode", std::string("tanh")}}};
  }
  return std::nullopt;
}

Value scaled(const Builder& build, Value x, double factor) {
  return is_about(factor, 1) ? x : build(ops::Multiply, {x, build.scalar(x.type(), factor)});
}

/// linear * gate, where `linear` is a multiple of x. If the activation's constant factor comes later, as in
/// x * (1 + erf(...)) * 0.5, its inverse is left behind, and the two cancel as any scales do.
Proposal gated_by(Value linear, Value gate) {
  Value core = gate;
  for (int depth = 0; depth < max_depth && before_scalar_step(core); ++depth) core = before_scalar_step(core);
  if (!is_one_of(*core.node, {&ops::Erf, &ops::Tanh, &ops::Sigmoid, &ops::HSigmoid, &ops::Clamp})) return {};

  Value x = linear;
  for (int depth = 0; depth < max_depth && x; ++depth, x = before_scalar_step(x)) {
    Nodes pieces;
    const std::optional<Gated> found = activation_with_core(*core.node, x, pieces);
    if (!found) continue;
    const std::optional<Cubic> of_x = as_cubic(linear, x, pieces);
    const std::optional<Cubic> of_core = as_cubic(gate, core, pieces);
    if (!of_x || !of_core || (*of_x)[0] != 0 || (*of_core)[0] != found->offset * (*of_core)[1]) return {};
    const double factor = (*of_x)[1] * (*of_core)[1] / found->gain;
    if (!std::isnormal(static_cast<float>(factor))) return {};
    const auto whole = [=](const PatchBuilder& build) {
      return scaled(build, build(*found->op, {x}, found->attributes), factor);
    };
    return Patch{pieces, whole, core.node};
  }
  return {};
}

Proposal gated_activation(const Node& root, const Context&) {
  if (!is_float(root.output().type()) || root.inputs[1].known()) return {};
  const Proposal patch = gated_by(root.inputs[0], root.inputs[1]);
  return patch ? patch : gated_by(root.inputs[1], root.inputs[0]);
}

/// The scale that an activation left behind, with the one that follows it, in any type of float.
Proposal cancelling_scales(const Node& root, const Context&) {
  const Node* first = made_by(root.inputs[0], ops::Multiply);
  if (first == nullptr || !is_one_of(*first->inputs[0].node, {&ops::Gelu, &ops::HSwish})) return {};
  const double factor = scalar_of(first->inputs[1]).value_or(0) * scalar_of(root.inputs[1]).value_or(0);
  return is_about(factor, 1) ? Proposal(forward(first->inputs[0])) : std::nullopt;
}

/// clamp(x / 6 + 0.5, 0, 1) and clamp(x + 3, 0, 6) / 6.
Proposal hard_sigmoid(const Node& root, const Context&) {
  const bool is_scaled = root.is(ops::Multiply);
  const Node& clamp = is_scaled ? *root.inputs[0].node : root;
  const double high = is_scaled ? 6 : 1;
  if (!clamps_to(clamp, high) || !is_float(root.output().type())) return {};
  if (is_scaled && !is_about(scalar_of(root.inputs[1]).value_or(0), 1 / high)) return {};

  Value x = before_scalar_step(clamp.inputs[0]);
  for (int depth = 0; depth < max_depth && x; ++depth, x = before_scalar_step(x)) {
    Nodes pieces = is_scaled ? Nodes{&clamp} : Nodes{};
    const std::optional<Cubic> argument = as_cubic(clamp.inputs[0], x, pieces);
    if (!argument || !matches(*argument, {high / 2, high / 6, 0, 0})) continue;
    return Patch{pieces, [x](const PatchBuilder& build) { return build(ops::HSigmoid, {x}); }, &clamp};
  }
  return {};
}

}  // namespace

Rules activation_rules() {
  return {{{&ops::Multiply}, gated_activation},
          {{&ops::Multiply}, cancelling_scales},
          {{&ops::Multiply, &ops::Clamp}, hard_sigmoid}};
}

}  // namespace tercet::passes

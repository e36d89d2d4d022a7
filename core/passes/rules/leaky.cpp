// The ways in which TensorFlow's users and Keras spell PRelu, which TensorFlow has no op for.
#include "core/passes/matching.hpp"
#include "core/passes/rules/rules.hpp"

namespace tercet::passes {
namespace {

constexpr std::size_t max_scales = 3;

/// `factor` times the product of the scales' constants is the slope.
Proposal as_prelu(Value x, const Nodes& scales, float factor, Nodes pieces) {
  if (x.type() != f32) return {};
  for (const Node* scale : scales) {
    if (!compatible(scale->output().shape(), x.shape())) return {};
    // A size of the slope must not be one that `x` only gets by broadcasting.
    const Shape sizes = padded_to_rank(scale->inputs[1].known().shape(), x.rank());
    if (!std::ranges::equal(sizes, x.shape(), [](std::int64_t size, Dim own) { return size == 1 || own == size; }))
      return {};
  }
  pieces.insert(pieces.end(), scales.begin(), scales.end());
  return Patch{
      pieces, [=](const PatchBuilder& build) {
        Tensor slope = Tensor::copy_of(f32, {}, &factor);
        for (const Node* scale : scales) slope = compute(ops::Multiply, {slope, scale->inputs[1].known()});
        return build(
            ops::PRelu,
            {x, build.constant(slope.reshaped(slope.size() == 1 ? Shape{} : padded_to_rank(slope.shape(), x.rank())))});
      }};
}

/// relu(x) + a * n, where n is relu(-x), x - |x| or min(x, 0).
Proposal sum_of_sides(const Node& root, const Context&) {
  const Node* positive = made_by(root.inputs[0], ops::Relu);
  if (positive == nullptr) return {};
  const Value x = positive->inputs[0];
  Nodes scales;
  const Node* side = root.inputs[1].node;
  for (; scales.size() < max_scales && made_with_constant(side->output(), ops::Multiply) != nullptr;
       side = side->inputs[0].node) {
    scales.push_back(side);
  }
  const float sign = root.is(ops::Add) ? 1 : -1;
  if (side->is(ops::Clamp) && side->inputs[0] == x && side->attributes.real("min") == -infinity &&
      side->attributes.real("max") == 0) {
    return as_prelu(x, scales, sign, {positive, side});
  }
  const Node* inner = side->inputs.empty() ? nullptr : side->inputs.back().node;
  if (inner == nullptr || inner->inputs != std::vector{x}) return {};
  if (side->is(ops::Relu) && inner->is(ops::Negative)) return as_prelu(x, scales, -sign, {positive, side, inner});
  const bool doubles = side->is(ops::Subtract) && side->inputs[0] == x && inner->is(ops::Abs);
  return doubles ? as_prelu(x, scales, 2 * sign, {positive, side, inner}) : std::nullopt;
}

const Node* scale_of(Value scaled, Value x) {
  const Node* scale = made_with_constant(scaled, ops::Multiply);
  return scale != nullptr && scale->inputs[0] == x ? scale : nullptr;
}

/// x > 0 ? x : a * x
Proposal choice_of_sides(const Node& root, const Context&) {
  const Node& test = *root.inputs[0].node;
  const Value x = root.inputs[1];
  const Node* scale = scale_of(root.inputs[2], x);
  if (scale == nullptr || !is_one_of(test, {&ops::Greater, &ops::GreaterEqual})) return {};
  return test.inputs[0] == x && scalar_of(test.inputs[1]) == 0 ? as_prelu(x, {scale}, 1, {&test}) : std::nullopt;
}

/// max(a * x, x), for one a between 0 and 1.
Proposal larger_side(const Node& root, const Context&) {
  for (const std::size_t side : {0, 1}) {
    const Node* scale = scale_of(root.inputs[side], root.inputs[1 - side]);
    const double slope = scale != nullptr ? scalar_of(scale->inputs[1]).value_or(0) : 0;
    if (slope > 0 && slope < 1) return as_prelu(root.inputs[1 - side], {scale}, 1, {});
  }
  return {};
}

}  // namespace

Rules leaky_rules() {
  return {
      {{&ops::Add, &ops::Subtract}, sum_of_sides}, {{&ops::Select}, choice_of_sides}, {{&ops::Maximum}, larger_side}};
}

}  // namespace tercet::passes

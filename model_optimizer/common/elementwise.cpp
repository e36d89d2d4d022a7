#include "model_optimizer/common/elementwise.hpp"

#include "tercet/plugin/composites.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet {

Value real_list(const LayerBuilder& build, const Reals& numbers) {
  return build.constant(Tensor::copy_of(f64, {std::ssize(numbers)}, numbers.data()).converted(f32));
}

Value fold(const LayerBuilder& build, const Op& op, std::span<const Value> operands) {
  if (operands.empty()) fail("it has no inputs");
  Value result = operands.front();
  for (const Value x : operands.subspan(1)) result = build(op, {result, x});
  return result;
}

Value counted_from_front(const LayerBuilder& build, Value positions, Value size) {
  return build.select(build.apply(ops::Less, positions, 0.0), build.add(positions, size), positions);
}

Value leaky_relu(const LayerBuilder& build, Value x, double slope) {
  return slope == 0 ? build(ops::Relu, {x}) : build.apply(ops::PRelu, x, slope);
}

Value parametric_relu(const LayerBuilder& build, Value x, Value slopes) {
  return build(ops::PRelu, {x, build.unsqueeze(slopes, axis_range(0, x.rank() - slopes.rank()))});
}

Value clamp_between(const LayerBuilder& build, Value x, double low, double high) {
  return build(ops::Clamp, {x}, {{"min", low}, {"max", high}});
}

Value standard_selu(const LayerBuilder& build, Value x) {
  return selu(build, x, 1.6732632423543772, 1.0507009873554805);
}

/// Near zero, e^x - 1 loses its digits, and 2t / (1 - t) with t = tanh(x / 2) does not.
Value exp_minus_one(const LayerBuilder& build, Value x) {
  const Value wide = build.widen(x);
  const Value t = build(ops::Tanh, {build.scale(wide, 0.5)});
  const Value result = build.select(build.apply(ops::Less, build(ops::Abs, {wide}), 1.0),
                                    build.divide(build.scale(t, 2), build.subtract(1.0, t)),
                                    build.subtract(build(ops::Exp, {wide}), 1.0));
  return build.convert(result, x.type());
}

/// Near zero, log(1 + x) loses its digits, and 2 atanh(x / (2 + x)) does not.
Value log_one_plus(const LayerBuilder& build, Value x) {
  const Value wide = build.widen(x);
  const Value result = build.select(build.apply(ops::Less, build(ops::Abs, {wide}), 0.5),
                                    build.scale(build(ops::Atanh, {build.divide(wide, build.add(wide, 2.0))}), 2),
                                    build(ops::Log, {build.add(wide, 1.0)}));
  return build.convert(result, x.type());
}

Value cubic_weights(const LayerBuilder& build, Value distance, double a) {
  const auto polynomial = [&](const Reals& coefficients) {
    Term sum = 0.0;
    for (const double coefficient : coefficients) sum = build.add(build.multiply(distance, sum), coefficient);
    return sum;
  };
  return build.select(build.apply(ops::LessEqual, distance, 1.0), polynomial({a + 2, -a - 3, 0, 1}),
                      polynomial({a, -5 * a, 8 * a, -4 * a}));
}

}  // namespace tercet

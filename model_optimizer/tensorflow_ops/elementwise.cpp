// Ops that treat each element on its own.
#include "model_optimizer/common/elementwise.hpp"

#include <numbers>

#include "model_optimizer/tensorflow_ops/operation.hpp"
#include "tercet/plugin/composites.hpp"
#include "tercet/plugin/quantization.hpp"

namespace tercet::tensorflow {
namespace {

template <const Op& op>
Values direct(const Operation& operation) {
  return {operation.build(op, operation.inputs)};
}

template <Value (*step)(const LayerBuilder&, Value)>
Values of_input(const Operation& op) {
  return {step(op.build, op.input(0))};
}

Values identity(const Operation& op) { return {op.input(0)}; }

Values cast(const Operation& op) { return {op.build.convert(op.input(0), op.type("DstT"))}; }

Values square(const Operation& op) { return {op.build.multiply(op.input(0), op.input(0))}; }

Values reciprocal(const Operation& op) { return {op.build.divide(1.0, op.input(0))}; }

Values reciprocal_root(const Operation& op) { return {op.build.divide(1.0, op.build(ops::Sqrt, {op.input(0)}))}; }

/// As 1 + erf(-x). GELU's argument is (-x) * c, and is recognised once the two signs have cancelled.
Values complementary_erf(const Operation& op) {
  const Node& product = *op.input(0).node;
  Value negated = op.build(ops::Negative, {op.input(0)});
  for (std::size_t side = 0; product.is(ops::Multiply) && side < 2; ++side) {
    const Node& factor = *product.inputs[side].node;
    if (factor.is(ops::Negative)) negated = op.build.multiply(factor.inputs[0], product.inputs[1 - side]);
  }
  return {op.build.add(op.build(ops::Erf, {negated}), 1.0)};
}

Values round_to_even(const Operation& op) {
  return {is_float(op.input(0).type()) ? op.build(ops::Round, {op.input(0)}, {{"mode", "half_to_even"}}) : op.input(0)};
}

Values finite(const Operation& op) { return {is_finite(op.build, op.input(0))}; }

Values relu6(const Operation& op) { return {clamp_between(op.build, op.input(0), 0, 6)}; }

Values leaky_relu(const Operation& op) { return {tercet::leaky_relu(op.build, op.input(0), op.real("alpha", 0.2))}; }

Values elu(const Operation& op) { return {op.build(ops::Elu, {op.input(0)}, {{"alpha", op.real("alpha", 1)}})}; }

Values gelu(const Operation& op) {
  return {op.build(ops::Gelu, {op.input(0)}, {{"approximation_mode", op.flag("approximate") ? "tanh" : "erf"}})};
}

Values clip(const Operation& op) { return {op.build.clamp(op.input(0), op.input(1), op.input(2))}; }

Values sum_of_all(const Operation& op) { return {fold(op.build, ops::Add, op.inputs)}; }

Values divide(const Operation& op) { return {op.build(ops::Divide, op.inputs, {{"m_pythondiv", false}})}; }

Values floor_divide(const Operation& op) {
  const Value quotient = op.build(ops::Divide, op.inputs);
  return {is_float(quotient.type()) ? op.build(ops::Floor, {quotient}) : quotient};
}

template <const Op& arithmetic>
Values zero_where_second_is(const Operation& op) {
  return {op.build.select(op.build.apply(ops::Equal, op.input(1), 0.0), 0.0, op.build(arithmetic, op.inputs))};
}

Values squared_difference(const Operation& op) {
  return square({op.build, {op.build.subtract(op.input(0), op.input(1))}});
}

Values angle(const Operation& op) {
  const LayerBuilder& build = op.build;
  const Value y = op.input(0);
  const Value x = op.input(1);
  const Value slope = build.select(build.apply(ops::Equal, y, 0.0), 0.0, build.divide(y, x));
  // The sign of a zero counts too, and shows in its reciprocal.
  const auto is_negative = [&](Value value) {
    return build.apply(ops::Less, build.add(value, build.divide(1.0, value)), 0.0);
  };
  const Value turn = build.select(is_negative(y), build.scalar(y.type(), -std::numbers::pi), std::numbers::pi);
  return {build.add(build(ops::Atan, {slope}), build.select(is_negative(x), turn, 0.0))};
}

/// The first version's condition may be a list that chooses whole rows.
Values select_rows(const Operation& op) {
  const Value condition = op.input(0);
  const Ints row_axes = condition.rank() == 1 ? axis_range(1, op.input(1).rank()) : Ints{};
  return {op.build.select(op.build.unsqueeze(condition, row_axes), op.input(1), op.input(2))};
}

/// The range moves so that zero falls on a level.
Values fake_quantize(const Operation& op) {
  const LayerBuilder& build = op.build;
  const auto bound = [&](std::size_t index, std::string_view name, double fallback) {
    return op.has_input(index) ? op.input(index) : build.scalar(f32, op.real(name, fallback));
  };
  const Value low = bound(1, "min", -6);
  const std::int64_t bits = op.integer("num_bits", 8);
  if (bits < 2 || bits > 16) fail("num_bits is {}, but must be from 2 to 16", bits);
  const std::int64_t levels = (std::int64_t{1} << bits) - (op.flag("narrow_range") ? 1 : 0);
  const auto steps = static_cast<double>(levels - 1);
  const Value step = build.divide(build.subtract(bound(2, "max", 6), low), steps);
  const Value exact_zero = build.select(build.apply(ops::Equal, step, 0.0), 0.0, build.divide(low, step));
  const Value zero = build(ops::Round, {build.clamp(exact_zero, -steps, 0.0)}, {{"mode", "half_away_from_zero"}});
  const Value first = build.multiply(zero, step);
  const Value last = build.multiply(build.add(zero, steps), step);
  return {build(ops::FakeQuantize, {op.input(0), first, last, first, last}, {{"levels", levels}})};
}

/// What the tool that shrinks a frozen graph's weights to 8 bits puts behind them.
Values dequantize_range(const Operation& op) {
  const LayerBuilder& build = op.build;
  const std::string mode = op.text("mode", "MIN_COMBINED");
  if (op.input(0).type() != u8 || op.integer("axis", -1) != -1 || (mode != "MIN_FIRST" && mode != "MIN_COMBINED")) {
    fail("only quint8 with one range, in mode MIN_FIRST or MIN_COMBINED, is supported");
  }
  Value low = op.input(1);
  const Value step = build.divide(build.subtract(op.input(2), low), 255.0);
  if (mode == "MIN_FIRST") {
    const Value steps = build(ops::Round, {build.divide(low, step)}, {{"mode", "half_away_from_zero"}});
    low = build.select(build.apply(ops::Equal, step, 0.0), low, build.multiply(steps, step));
  }
  return {build.add(build.multiply(build.convert(op.input(0), f32), step), low)};
}

// Gelu, HardSigmoid, HardSwish, Mish and Swish are ops only in TFLite and Keras.
constexpr OpEntry entries[] = {
    {"Abs", direct<ops::Abs>},
    {"Acos", direct<ops::Acos>},
    {"Acosh", direct<ops::Acosh>},
    {"Add AddV2", direct<ops::Add>},
    {"AddN", sum_of_all},
    {"Asin", direct<ops::Asin>},
    {"Asinh", direct<ops::Asinh>},
    {"Atan", direct<ops::Atan>},
    {"Atan2", angle},
    {"Atanh", direct<ops::Atanh>},
    {"BitwiseAnd", direct<ops::BitwiseAnd>},
    {"BitwiseOr", direct<ops::BitwiseOr>},
    {"BitwiseXor", direct<ops::BitwiseXor>},
    {"Cast", cast},
    {"Ceil", direct<ops::Ceiling>},
    {"ClipByValue", clip},
    {"Cos", direct<ops::Cos>},
    {"Cosh", direct<ops::Cosh>},
    {"Dequantize", dequantize_range},
    {"Div RealDiv TruncateDiv", divide},
    {"DivNoNan", zero_where_second_is<ops::Divide>},
    {"Elu", elu},
    {"Equal", direct<ops::Equal>},
    {"Erf", direct<ops::Erf>},
    {"Erfc", complementary_erf},
    {"Exp", direct<ops::Exp>},
    {"Expm1", of_input<exp_minus_one>},
    {"FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel", fake_quantize},
    {"Floor", direct<ops::Floor>},
    {"FloorDiv", floor_divide},
    {"FloorMod", direct<ops::FloorMod>},
    {"Gelu", gelu},
    {"Greater", direct<ops::Greater>},
    {"GreaterEqual", direct<ops::GreaterEqual>},
    {"HardSigmoid", direct<ops::HSigmoid>},
    {"HardSwish", direct<ops::HSwish>},
    {"Identity CheckNumerics EnsureShape PreventGradient ReadVariableOp Snapshot StopGradient", identity},
    {"Invert", direct<ops::BitwiseNot>},
    {"IsFinite", finite},
    {"IsInf", direct<ops::IsInf>},
    {"IsNan", direct<ops::IsNaN>},
    {"LeakyRelu", leaky_relu},
    {"Less", direct<ops::Less>},
    {"LessEqual", direct<ops::LessEqual>},
    {"Log", direct<ops::Log>},
    {"Log1p", of_input<log_one_plus>},
    {"LogicalAnd", direct<ops::LogicalAnd>},
    {"LogicalNot", direct<ops::LogicalNot>},
    {"LogicalOr", direct<ops::LogicalOr>},
    {"Maximum", direct<ops::Maximum>},
    {"Minimum", direct<ops::Minimum>},
    {"Mish", direct<ops::Mish>},
    {"Mod TruncateMod", direct<ops::Mod>},
    {"Mul", direct<ops::Multiply>},
    {"MulNoNan", zero_where_second_is<ops::Multiply>},
    {"Neg", direct<ops::Negative>},
    {"NotEqual", direct<ops::NotEqual>},
    {"Pow", direct<ops::Power>},
    {"Reciprocal Inv", reciprocal},
    {"Relu", direct<ops::Relu>},
    {"Relu6", relu6},
    {"Round Rint", round_to_even},
    {"Rsqrt", reciprocal_root},
    {"Select", select_rows},
    {"SelectV2", direct<ops::Select>},
    {"Selu", of_input<standard_selu>},
    {"Sigmoid", direct<ops::Sigmoid>},
    {"Sign", direct<ops::Sign>},
    {"Sin", direct<ops::Sin>},
    {"Sinh", direct<ops::Sinh>},
    {"Softplus", direct<ops::SoftPlus>},
    {"Softsign", direct<ops::SoftSign>},
    {"Sqrt", direct<ops::Sqrt>},
    {"Square", square},
    {"SquaredDifference", squared_difference},
    {"Sub", direct<ops::Subtract>},
    {"Swish", direct<ops::Swish>},
    {"Tan", direct<ops::Tan>},
    {"Tanh", direct<ops::Tanh>},
};

}  // namespace

std::span<const OpEntry> elementwise_ops() { return entries; }

}  // namespace tercet::tensorflow

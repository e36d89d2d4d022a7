#include "model_optimizer/common/elementwise.hpp"

#include "model_optimizer/onnx/element_types.hpp"
#include "model_optimizer/onnx/operators.hpp"
#include "tercet/plugin/composites.hpp"
#include "tercet/plugin/numeric_ops.hpp"

namespace tercet::onnx {
namespace {

template <Value (*step)(const LayerBuilder&, Value)>
Outputs of_input(const Layer& layer) {
  return {step(layer.build, layer.input(0))};
}

template <const Op& op>
Outputs fold_inputs(const Layer& layer) {
  return {fold(layer.build, op, layer.inputs())};
}

Outputs mean(const Layer& layer) {
  return {layer.build.divide(fold_inputs<ops::Add>(layer)[0], static_cast<double>(layer.operands.size()))};
}

Outputs divide(const Layer& layer) {
  return {layer.build(ops::Divide, layer.inputs(), {{"m_pythondiv", is_float(layer.input(0).type())}})};
}

Outputs modulo(const Layer& layer) {
  return {layer.build(layer.flag("fmod") ? ops::Mod : ops::FloorMod, layer.inputs())};
}

Outputs reciprocal(const Layer& layer) { return {layer.build.divide(1.0, layer.input(0))}; }

/// The exponent may have another type than the base, whose type the result has.
Outputs power(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  const ElementType base = layer.input(0).type();
  const ElementType exponent = layer.input(1).type();
  ElementType type = base;
  if (is_integer(base) && is_float(exponent)) type = f64;
  if (base != exponent && (base == f16 || base == bf16)) type = f32;
  const Value result = build(ops::Power, {build.convert(layer.input(0), type), build.convert(layer.input(1), type)});
  return {build.convert(result, base)};
}

/// A product or quotient with a power of two. Shifting out every bit leaves 0, or -1 of a negative moved right.
Outputs bit_shift(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  const Value x = layer.input(0);
  const Value count = layer.input(1);
  if (!is_integer(x.type())) fail("it shifts integers, not {}", to_string(x.type()));
  const bool left = layer.text("direction") == "LEFT";
  const bool keeps_sign = !left && to_string(x.type()).starts_with('i');
  Ints powers(8 * size_of(x.type()) - (keeps_sign ? 1 : 0));
  for (std::size_t bit = 0; bit < powers.size(); ++bit)
    powers[bit] = static_cast<std::int64_t>(std::uint64_t{1} << bit);

  const Value usable = build.clamp(count, 0.0, static_cast<double>(powers.size() - 1));
  const auto by_count = [&](const Ints& table) {
    return build.gather(build.convert(build.integers(table), x.type()), build.convert(usable, i64), 0);
  };
  const Value factor = by_count(powers);
  const Term emptied = keeps_sign ? Term(build.clamp(x, -1.0, 0.0)) : Term(0.0);
  // The bits that are shifted out go first, since OpenVINO's products saturate where Tercet's wrap around.
  Ints kept(powers.rbegin(), powers.rend());
  for (std::int64_t& bits : kept) bits |= static_cast<std::int64_t>(static_cast<std::uint64_t>(bits) - 1);
  const Value shifted =
      left ? build.multiply(build(ops::BitwiseAnd, {x, by_count(kept)}), factor) : build.divide(x, factor);
  return {build.select(build(ops::Equal, {usable, count}), shifted, emptied)};
}

Outputs round_to_even(const Layer& layer) {
  return {layer.build(ops::Round, layer.inputs(), {{"mode", "half_to_even"}})};
}

Outputs is_infinite(const Layer& layer) {
  return {layer.build(ops::IsInf, layer.inputs(),
                      {{"detect_negative", layer.flag("detect_negative", true)},
                       {"detect_positive", layer.flag("detect_positive", true)}})};
}

Outputs cast(const Layer& layer) { return {layer.build.convert(layer.input(0), element_type(layer.integer("to")))}; }
Outputs cast_like(const Layer& layer) { return {layer.build.convert(layer.input(0), layer.input(1).type())}; }
Outputs bit_cast(const Layer& layer) {
  return {layer.build(ops::BitCast, layer.inputs(), {{"destination_type", element_type(layer.integer("to"))}})};
}

Outputs clip(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  Value x = layer.input(0);
  const auto bound = [&](std::string_view name, std::size_t index) {
    if (layer.has(name)) return build.scalar(x.type(), layer.real(name));
    return layer.optional_input(index) ? build.as_scalar(layer.input(index)) : Value{};
  };
  const Value low = bound("min", 1);
  const Value high = bound("max", 2);
  if (is_float(x.type()) && layer.fixed(low)) {
    const double min = to_reals(low.known())[0];
    if (min == 0 && !high) return {build(ops::Relu, {x})};
    if (layer.fixed(high) && min <= to_reals(high.known())[0]) {
      return {clamp_between(build, x, min, to_reals(high.known())[0])};
    }
  }
  if (low) x = build(ops::Maximum, {x, low});
  return {high ? build(ops::Minimum, {x, high}) : x};
}

Outputs leaky_relu(const Layer& layer) {
  const Value x = layer.input(0);
  return {layer.build(ops::PRelu, {x, layer.build.scalar(x.type(), layer.real("alpha", 0.01F))})};
}

Outputs parametric_relu(const Layer& layer) {
  return {tercet::parametric_relu(layer.build, layer.input(0), layer.input(1))};
}

Outputs thresholded_relu(const Layer& layer) {
  const Value x = layer.input(0);
  return {layer.build.select(layer.build.apply(ops::Greater, x, layer.real("alpha", 1)), x, 0.0)};
}

Outputs elu(const Layer& layer) { return {layer.build(ops::Elu, layer.inputs(), {{"alpha", layer.real("alpha", 1)}})}; }

Outputs continuous_elu(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  const Value x = layer.input(0);
  const double alpha = layer.real("alpha", 1);
  if (alpha > 0) return {build.scale(build(ops::Elu, {build.scale(x, 1 / alpha)}, {{"alpha", 1.0}}), alpha)};
  const Value curve = build.scale(build.subtract(build(ops::Exp, {build.divide(x, alpha)}), 1.0), alpha);
  return {build.select(build.apply(ops::Greater, x, 0.0), x, curve)};
}

Outputs scaled_elu(const Layer& layer) {
  return {selu(layer.build, layer.input(0), layer.real("alpha", 1.67326319F), layer.real("gamma", 1.05070102F))};
}

Outputs linear_sigmoid(const Layer& layer) {
  return {hard_sigmoid(layer.build, layer.input(0), layer.real("alpha", 0.2F), layer.real("beta", 0.5))};
}

Outputs gelu(const Layer& layer) {
  const std::string mode = layer.text("approximate", "none") == "tanh" ? "tanh" : "erf";
  return {layer.build(ops::Gelu, {layer.input(0)}, {{"approximation_mode", mode}})};
}

Outputs swish(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  const Value x = layer.input(0);
  const double alpha = layer.real("alpha", 1);
  return {alpha == 1 ? build(ops::Swish, {x}) : build.multiply(x, build(ops::Sigmoid, {build.scale(x, alpha)}))};
}

template <Outputs (*activation)(const Layer&)>
Outputs gated(const Layer& layer) {
  return {layer.build.multiply(activation(layer)[0], layer.input(1))};
}

Outputs shrink(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  const ElementType type = layer.input(0).type();
  const Value x = build.convert(layer.input(0), is_float(type) ? type : f64);
  const double limit = layer.real("lambd", 0.5);
  const double bias = layer.real("bias", 0);
  const Value upper = build.select(build.apply(ops::Greater, x, limit), build.subtract(x, bias), 0.0);
  return {build.convert(build.select(build.apply(ops::Less, x, -limit), build.add(x, bias), upper), type)};
}

Outputs identity(const Layer& layer) { return {layer.input(0)}; }

/// No value here is an optional: it is a tensor, or left out.
Outputs has_element(const Layer& layer) { return {layer.build.scalar(boolean, layer.optional_input(0) ? 1 : 0)}; }

Outputs dropout(const Layer& layer) {
  const auto is_zero = [&](std::size_t index) {
    const Tensor value = layer.fixed(layer.optional_input(index));
    return value && to_reals(value) == Reals{0};
  };
  if (layer.optional_input(2) && !is_zero(2) && !is_zero(1)) fail("training mode is not supported");
  const Value x = layer.input(0);
  if (!layer.has_output(1)) return {x};
  return {x, layer.build.filled(layer.build.shape_of(x), layer.opset < 10 ? x.type() : boolean, 1)};
}

constexpr Operator operators[] = {
    {"Abs", same_as<ops::Abs>},
    {"Acos", same_as<ops::Acos>},
    {"Acosh", same_as<ops::Acosh>},
    {"Asin", same_as<ops::Asin>},
    {"Asinh", same_as<ops::Asinh>},
    {"Atan", same_as<ops::Atan>},
    {"Atanh", same_as<ops::Atanh>},
    {"BitwiseNot", same_as<ops::BitwiseNot>},
    {"Ceil", same_as<ops::Ceiling>},
    {"Cos", same_as<ops::Cos>},
    {"Cosh", same_as<ops::Cosh>},
    {"Erf", same_as<ops::Erf>},
    {"Exp", same_as<ops::Exp>},
    {"Floor", same_as<ops::Floor>},
    {"HardSwish", same_as<ops::HSwish>},
    {"IsNaN", same_as<ops::IsNaN>},
    {"Log", same_as<ops::Log>},
    {"Mish", same_as<ops::Mish>},
    {"Neg", same_as<ops::Negative>},
    {"Not", same_as<ops::LogicalNot>},
    {"Relu", same_as<ops::Relu>},
    {"Sigmoid", same_as<ops::Sigmoid>},
    {"Sign", same_as<ops::Sign>},
    {"Sin", same_as<ops::Sin>},
    {"Sinh", same_as<ops::Sinh>},
    {"Softplus", same_as<ops::SoftPlus>},
    {"Softsign", same_as<ops::SoftSign>},
    {"Sqrt", same_as<ops::Sqrt>},
    {"Tan", same_as<ops::Tan>},
    {"Tanh", same_as<ops::Tanh>},
    {"Add", same_as<ops::Add>, 2},
    {"And", same_as<ops::LogicalAnd>, 2},
    {"BitwiseAnd", same_as<ops::BitwiseAnd>, 2},
    {"BitwiseOr", same_as<ops::BitwiseOr>, 2},
    {"BitwiseXor", same_as<ops::BitwiseXor>, 2},
    {"Equal", same_as<ops::Equal>, 2},
    {"Greater", same_as<ops::Greater>, 2},
    {"GreaterOrEqual", same_as<ops::GreaterEqual>, 2},
    {"Less", same_as<ops::Less>, 2},
    {"LessOrEqual", same_as<ops::LessEqual>, 2},
    {"Mul", same_as<ops::Multiply>, 2},
    {"Or", same_as<ops::LogicalOr>, 2},
    {"Sub", same_as<ops::Subtract>, 2},
    {"Xor", same_as<ops::LogicalXor>, 2},
    {"Where", same_as<ops::Select>, 3},
    {"Max", fold_inputs<ops::Maximum>, any_number},
    {"Min", fold_inputs<ops::Minimum>, any_number},
    {"Sum", fold_inputs<ops::Add>, any_number},
    {"Mean", mean, any_number},
    {"Div", divide, 2},
    {"Mod", modulo, 2, "fmod=0|1"},
    {"Reciprocal", reciprocal},
    {"Pow", power, 2},
    {"BitShift", bit_shift, 2, "direction=LEFT|RIGHT"},
    {"Expm1", of_input<exp_minus_one>},
    {"Log1p", of_input<log_one_plus>},
    {"Round", round_to_even},
    {"IsInf", is_infinite, 1, "detect_negative detect_positive"},
    {"Cast", cast, 1, "to=TYPE saturate round_mode"},
    {"CastLike", cast_like, 2, "saturate round_mode"},
    {"BitCast", bit_cast, 1, "to=TYPE"},
    {"Clip", clip, 3, "min max"},
    {"LeakyRelu", leaky_relu, 1, "alpha"},
    {"PRelu", parametric_relu, 2},
    {"ThresholdedRelu", thresholded_relu, 1, "alpha"},
    {"Elu", elu, 1, "alpha"},
    {"Celu", continuous_elu, 1, "alpha"},
    {"Selu", scaled_elu, 1, "alpha gamma"},
    {"HardSigmoid", linear_sigmoid, 1, "alpha beta"},
    {"Gelu", gelu, 1, "approximate=none|tanh"},
    {"GeGLU", gated<gelu>, 2, "approximate=none|tanh"},
    {"Swish", swish, 1, "alpha"},
    {"SwiGLU", gated<swish>, 2, "alpha"},
    {"Shrink", shrink, 1, "bias lambd"},
    {"Identity", identity},
    {"OptionalGetElement", identity},
    {"OptionalHasElement", has_element},
    {"Dropout", dropout, 3, "ratio seed"},
};

}  // namespace

Operators elementwise_operators() { return operators; }

}  // namespace tercet::onnx

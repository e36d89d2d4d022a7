// Elementwise ops on one input.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/ops/arithmetic.hpp"
#include "core/ops/partial_values.hpp"
#include "tercet/plugin/elementwise.hpp"

namespace tercet {
namespace {

/// Stores `function` of each piece of the input, converted. Pieces keep the conversions of weights in the cache.
void map_pieces(const KernelCall& call, const std::function<Tensor(const Tensor&)>& function) {
  constexpr std::size_t piece_size = 8192;
  const Tensor& x = call.inputs[0];
  const Tensor& y = call.outputs[0];
  if (x.size() <= piece_size) {
    store(function(x), y);
    return;
  }
  for (std::size_t first = 0; first < x.size(); first += piece_size) {
    const Shape shape{static_cast<std::int64_t>(std::min(piece_size, x.size() - first))};
    store(function(x.region(first * size_of(x.type()), x.type(), shape)),
          y.region(first * size_of(y.type()), y.type(), shape));
  }
}

/// Computes in `T`, whatever the types of the input and the output.
template <class T>
void map_elements(const KernelCall& call, const std::function<T(T)>& function) {
  map_pieces(call, [&](const Tensor& piece) {
    const Tensor x = piece.converted(element_type_of<T>());
    Tensor y(x.type(), x.shape());
    std::transform(elements_of<T>(x), elements_of<T>(x) + x.size(), elements_of<T>(y), std::cref(function));
    return y;
  });
}

void convert(const KernelCall& call) {
  map_pieces(call, [](const Tensor& piece) { return piece; });
}

using RealFunction = double (*)(double);
/// Takes the bits of an integer widened to 64, and whether it is below zero.
using IntegerFunction = std::uint64_t (*)(std::uint64_t bits, bool negative);

void map_numbers(const KernelCall& call, RealFunction on_reals, IntegerFunction on_integers) {
  const ElementType type = widest_type(call.inputs[0].type());
  if (type == f64) {
    map_elements<double>(call, on_reals);
  } else {
    map_elements<std::uint64_t>(call, [=](std::uint64_t bits) {
      return on_integers(bits, type == i64 && static_cast<std::int64_t>(bits) < 0);
    });
  }
}

Outputs float_rule(const Operands& operands) {
  require_float(operands[0]);
  return {{operands[0].type, operands[0].shape}};
}

Outputs number_rule(const Operands& operands) {
  require_number(operands[0]);
  return {{operands[0].type, operands[0].shape}};
}

Outputs float_test_rule(const Operands& operands) {
  require_float(operands[0]);
  return {{boolean, operands[0].shape}};
}

/// Without `on_integers`, the op takes floats alone.
OpDefinition unary(std::string_view name, std::string_view version, RealFunction on_reals,
                   IntegerFunction on_integers = nullptr) {
  return {.name = name,
          .version = version,
          .rule = on_integers != nullptr ? number_rule : float_rule,
          .kernel = [=](const KernelCall& call) { map_numbers(call, on_reals, on_integers); }};
}

std::uint64_t unchanged(std::uint64_t bits, bool /*negative*/) { return bits; }

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double hard_sigmoid(double x) { return std::clamp(x + 3, 0.0, 6.0) / 6; }
double soft_plus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }
double sign(double x) { return x == 0 || std::isnan(x) ? x : std::copysign(1.0, x); }
double gelu_erf(double x) { return x / 2 * std::erfc(-x / std::numbers::sqrt2); }

/// (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel where u is negative.
double gelu_tanh(double x) { return x * sigmoid(2 * std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)); }

Outputs clamp_rule(const Operands& operands) {
  const double low = operands.attributes.real("min");
  const double high = operands.attributes.real("max");
  if (!(low <= high)) fail("min must not be above max, but they are {} and {}", low, high);
  return number_rule(operands);
}

void clamp(const KernelCall& call) {
  const ElementType type = call.inputs[0].type();
  const ElementType wide = compute_type(Operation::maximum, type);
  const double min = call.attributes.real("min");
  const double max = call.attributes.real("max");
  const Tensor low = scalar_of(type, is_float(type) ? min : std::ceil(min)).converted(wide);
  const Tensor high = scalar_of(type, is_float(type) ? max : std::floor(max)).converted(wide);
  map_pieces(call, [&](const Tensor& piece) {
    Tensor y(wide, piece.shape());
    combine(Operation::maximum, y, piece.converted(wide), low);
    combine(Operation::minimum, y, y, high);
    return y;
  });
}

void round_elements(const KernelCall& call) {
  const RealFunction to_even = std::nearbyint;
  const RealFunction away = std::round;
  map_numbers(call, call.attributes.text("mode") == "half_to_even" ? to_even : away, unchanged);
}

Outputs convert_rule(const Operands& operands) {
  TensorInfo output{operands.attributes.type("destination_type"), operands[0].shape};
  if (output.type == operands[0].type) return {operands[0]};
  track_elementwise(convert, operands, output);
  return {output};
}

void is_infinite(const KernelCall& call) {
  const bool negative = call.attributes.flag("detect_negative");
  const bool positive = call.attributes.flag("detect_positive");
  map_elements<double>(call, [=](double x) { return std::isinf(x) && (x < 0 ? negative : positive) ? 1.0 : 0.0; });
}

void invert(const KernelCall& call) {
  const Tensor& x = call.inputs[0];
  if (x.type() == boolean) {
    combine(Operation::bit_xor, call.outputs[0], x, scalar_of(boolean, 1));
  } else {
    map_elements<std::uint64_t>(call, [](std::uint64_t bits) { return ~bits; });
  }
}

}  // namespace

const Op ops::Abs(unary("Abs", "opset1", std::fabs, [](std::uint64_t x, bool negative) { return negative ? -x : x; }));
const Op ops::Negative(
    unary("Negative", "opset1", [](double x) { return -x; }, [](std::uint64_t x, bool) { return -x; }));
const Op ops::Sign(unary("Sign", "opset1", sign, [](std::uint64_t x, bool negative) {
  return negative ? UINT64_MAX : std::min<std::uint64_t>(x, 1);
}));
const Op ops::Ceiling(unary("Ceiling", "opset1", std::ceil, unchanged));
const Op ops::Floor(unary("Floor", "opset1", std::floor, unchanged));

const Op ops::Acos(unary("Acos", "opset1", std::acos));
const Op ops::Acosh(unary("Acosh", "opset4", std::acosh));
const Op ops::Asin(unary("Asin", "opset1", std::asin));
const Op ops::Asinh(unary("Asinh", "opset4", std::asinh));
const Op ops::Atan(unary("Atan", "opset1", std::atan));
const Op ops::Atanh(unary("Atanh", "opset4", std::atanh));
const Op ops::Cos(unary("Cos", "opset1", std::cos));
const Op ops::Cosh(unary("Cosh", "opset1", std::cosh));
const Op ops::Erf(unary("Erf", "opset1", std::erf));
const Op ops::Exp(unary("Exp", "opset1", std::exp));
const Op ops::Log(unary("Log", "opset1", std::log));
const Op ops::Sin(unary("Sin", "opset1", std::sin));
const Op ops::Sinh(unary("Sinh", "opset1", std::sinh));
const Op ops::Sqrt(unary("Sqrt", "opset1", std::sqrt));
const Op ops::Tan(unary("Tan", "opset1", std::tan));
const Op ops::Tanh(unary("Tanh", "opset1", std::tanh));

const Op ops::Relu(unary(
    "ReLU", "opset1", [](double x) { return x < 0 ? 0 : x; },
    [](std::uint64_t x, bool negative) { return negative ? 0 : x; }));
const Op ops::Sigmoid(unary("Sigmoid", "opset1", sigmoid));
const Op ops::Swish(unary("Swish", "opset4", [](double x) { return x * sigmoid(x); }));
const Op ops::HSwish(unary("HSwish", "opset4", [](double x) { return x * hard_sigmoid(x); }));
const Op ops::HSigmoid(unary("HSigmoid", "opset5", hard_sigmoid));
const Op ops::Mish(unary("Mish", "opset4", [](double x) { return x * std::tanh(soft_plus(x)); }));
const Op ops::SoftPlus(unary("SoftPlus", "opset4", soft_plus));
const Op ops::SoftSign(unary("SoftSign", "opset9", [](double x) { return x / (1 + std::abs(x)); }));

const Op ops::Gelu({
    .name = "Gelu",
    .version = "opset7",
    .attributes = {{.name = "approximation_mode", .initial = "erf", .choices = {"erf", "tanh"}}},
    .rule = float_rule,
    .kernel =
        [](const KernelCall& call) {
          map_elements<double>(call, call.attributes.text("approximation_mode") == "erf" ? gelu_erf : gelu_tanh);
        },
});

const Op ops::Elu({
    .name = "Elu",
    .version = "opset1",
    .attributes = {{.name = "alpha", .initial = 1.0, .required = true}},
    .rule = float_rule,
    .kernel =
        [](const KernelCall& call) {
          const double alpha = call.attributes.real("alpha");
          map_elements<double>(call, [=](double x) { return x < 0 ? alpha * std::expm1(x) : x; });
        },
});

const Op ops::Clamp({
    .name = "Clamp",
    .version = "opset1",
    .attributes = {{.name = "min", .initial = 0.0, .required = true},
                   {.name = "max", .initial = 0.0, .required = true}},
    .rule = clamp_rule,
    .kernel = clamp,
});

const Op ops::Round({
    .name = "Round",
    .version = "opset5",
    .attributes = {{.name = "mode", .initial = "half_to_even", .choices = {"half_to_even", "half_away_from_zero"}}},
    .rule = number_rule,
    .kernel = round_elements,
});

const Op ops::Convert({
    .name = "Convert",
    .version = "opset1",
    .attributes = {{.name = "destination_type", .initial = f32, .required = true}},
    .rule = convert_rule,
    .kernel = convert,
});

const Op ops::IsInf({
    .name = "IsInf",
    .version = "opset10",
    .attributes = {{"detect_negative", true}, {"detect_positive", true}},
    .rule = float_test_rule,
    .kernel = is_infinite,
});

const Op ops::IsNaN({
    .name = "IsNaN",
    .version = "opset10",
    .rule = float_test_rule,
    .kernel =
        [](const KernelCall& call) { map_elements<double>(call, [](double x) { return std::isnan(x) ? 1.0 : 0.0; }); },
});

const Op ops::LogicalNot({
    .name = "LogicalNot",
    .version = "opset1",
    .rule = [](const Operands& operands) -> Outputs {
      require_boolean(operands[0]);
      return {{boolean, operands[0].shape}};
    },
    .kernel = invert,
});

const Op ops::BitwiseNot({
    .name = "BitwiseNot",
    .version = "opset13",
    .rule = [](const Operands& operands) -> Outputs {
      require_integer_or_boolean(operands[0]);
      return {{operands[0].type, operands[0].shape}};
    },
    .kernel = invert,
});

const std::vector<const Op*>& smooth_ops() {
  using namespace ops;
  static const std::vector list{&Abs,    &Asinh, &Atan,    &Elu,      &Erf,      &Exp,  &Gelu,  &HSigmoid,
                                &HSwish, &Mish,  &Sigmoid, &SoftPlus, &SoftSign, &Sqrt, &Swish, &Tanh};
  return list;
}

const std::vector<const Op*>& unary_ops() {
  using namespace ops;
  static const std::vector list = [] {
    std::vector all{&Acos,  &Acosh, &Asin, &Atanh,      &BitwiseNot, &Ceiling, &Clamp, &Convert, &Cos, &Cosh, &Floor,
                    &IsInf, &IsNaN, &Log,  &LogicalNot, &Negative,   &Relu,    &Round, &Sign,    &Sin, &Sinh, &Tan};
    all.insert(all.end(), smooth_ops().begin(), smooth_ops().end());
    return all;
  }();
  return list;
}

}  // namespace tercet

// Elementwise ops whose inputs broadcast.
#include "core/ops/arithmetic.hpp"
#include "core/ops/partial_values.hpp"
#include "tercet/plugin/elementwise.hpp"
#include "tercet/plugin/quantization.hpp"
#include "tercet/plugin/scalar_arithmetic.hpp"
#include "tercet/plugin/type_dispatch.hpp"

namespace tercet {
namespace {

template <auto function>
constexpr Operation of = Operation::on_numbers<function>();

void compute(Operation operation, const KernelCall& call) {
  const Tensor& a = call.inputs[0];
  const Tensor& b = call.inputs[1];
  const Tensor& output = call.outputs[0];
  const ElementType type = compute_type(operation, a.type());
  if (type == a.type()) {
    combine(operation, output, a, b);
    return;
  }
  const Tensor result(operation.gives_booleans ? boolean : type, output.shape());
  combine(operation, result, a.converted(type), b.converted(type));
  store(result, output);
}

Outputs binary_rule(const Operands& operands, TypeCheck check, ElementType result_type, const Kernel& kernel) {
  require_same_type(operands[0], operands[1]);
  check(operands[0], "the inputs");
  Outputs outputs(1);
  outputs[0] = {result_type, broadcast_shapes(operands[0].shape, operands[1].shape)};
  track_elementwise(kernel, operands, outputs[0]);
  return outputs;
}

OpDefinition binary(std::string_view name, Operation operation, TypeCheck check = require_number,
                    std::string_view version = "opset1") {
  const auto kernel = [=](const KernelCall& call) { compute(operation, call); };
  const auto rule = [=](const Operands& operands) {
    return binary_rule(operands, check, operation.gives_booleans ? boolean : operands[0].type, kernel);
  };
  return {.name = name, .version = version, .min_inputs = 2, .max_inputs = 2, .rule = rule, .kernel = kernel};
}

void divide(const KernelCall& call) {
  constexpr Operation floor_divide = of<[](auto a, auto b) { return scalar::floor_divide(a, b); }>;
  compute(call.attributes.flag("m_pythondiv") ? floor_divide : Operation::divide, call);
}

Outputs prelu_rule(const Operands& operands) {
  const TensorInfo& x = operands[0];
  const TensorInfo& slope = operands[1];
  require_same_type(x, slope);
  require_number(x);
  bool fits = slope.rank() == x.rank() || element_count(slope.shape) == 1;
  if (slope.rank() == x.rank()) {
    for (std::size_t axis = 0; axis < x.shape.size(); ++axis) {
      fits = fits && (compatible(slope.shape[axis], 1) || compatible(slope.shape[axis], x.shape[axis]));
    }
  }
  if (!fits) {
    fail("the slope must have one element, or the input's rank and sizes that broadcast to it: {} does not fit {}",
         to_string(slope.shape), to_string(x.shape));
  }
  return {{x.type, x.shape}};
}

void prelu(const KernelCall& call) {
  const Tensor& slope = call.inputs[1];
  const std::array inputs{call.inputs[0], slope.size() == 1 ? slope.reshaped({}) : slope};
  constexpr Operation leak =
      of<[](auto x, auto factor) { return scalar::is_negative(x) ? scalar::multiply(x, factor) : x; }>;
  compute(leak, {call.attributes, inputs, call.outputs});
}

template <class T>
void select_run(Run run, const std::uint8_t* condition, const T* when_true, const T* when_false, T* result) {
  for (std::int64_t i = 0; i < run.length; ++i) {
    result[run.at(3, i)] = condition[run.at(0, i)] != 0 ? when_true[run.at(1, i)] : when_false[run.at(2, i)];
  }
}

void select_elements(const KernelCall& call) {
  const Tensor& output = call.outputs[0];
  const auto view = [&](std::size_t input) {
    return broadcast_view(call.inputs[input].shape(), output.shape().size());
  };
  with_width(output.type(), [&]<class T>(T) {
    const std::uint8_t* const condition = elements_of<std::uint8_t>(call.inputs[0]);
    const T* const when_true = elements_of<T>(call.inputs[1]);
    const T* const when_false = elements_of<T>(call.inputs[2]);
    T* const result = elements_of<T>(output);
    for_each_run(output.shape(), {view(0), view(1), view(2), dense_view(output.shape())},
                 [&](const Run& run) { select_run(run, condition, when_true, when_false, result); });
  });
}

Outputs select_rule(const Operands& operands) {
  require_boolean(operands[0], "the condition");
  require_same_type(operands[1], operands[2]);
  TensorInfo output{operands[1].type,
                    broadcast_shapes(operands[0].shape, broadcast_shapes(operands[1].shape, operands[2].shape))};
  track_elementwise(select_elements, operands, output);
  return {output};
}

}  // namespace

const Op ops::Add(binary("Add", Operation::add));
const Op ops::Subtract(binary("Subtract", Operation::subtract));
const Op ops::Multiply(binary("Multiply", Operation::multiply));
const Op ops::Power(binary("Power", of<[](auto a, auto b) { return scalar::power(a, b); }>));
const Op ops::Maximum(binary("Maximum", Operation::maximum));
const Op ops::Minimum(binary("Minimum", Operation::minimum));
const Op ops::Mod(binary("Mod", of<[](auto a, auto b) { return scalar::mod(a, b); }>));
const Op ops::FloorMod(binary("FloorMod", of<[](auto a, auto b) { return scalar::floor_mod(a, b); }>));

const Op ops::Equal(binary("Equal", of<std::equal_to{}>, allow_any_type));
const Op ops::NotEqual(binary("NotEqual", of<std::not_equal_to{}>, allow_any_type));
const Op ops::Less(binary("Less", of<std::less{}>, allow_any_type));
const Op ops::LessEqual(binary("LessEqual", of<std::less_equal{}>, allow_any_type));
const Op ops::Greater(binary("Greater", of<std::greater{}>, allow_any_type));
const Op ops::GreaterEqual(binary("GreaterEqual", of<std::greater_equal{}>, allow_any_type));

const Op ops::LogicalAnd(binary("LogicalAnd", Operation::bit_and, require_boolean));
const Op ops::LogicalOr(binary("LogicalOr", Operation::bit_or, require_boolean));
const Op ops::LogicalXor(binary("LogicalXor", Operation::bit_xor, require_boolean));
const Op ops::BitwiseAnd(binary("BitwiseAnd", Operation::bit_and, require_integer_or_boolean, "opset13"));
const Op ops::BitwiseOr(binary("BitwiseOr", Operation::bit_or, require_integer_or_boolean, "opset13"));
const Op ops::BitwiseXor(binary("BitwiseXor", Operation::bit_xor, require_integer_or_boolean, "opset13"));

const Op ops::Divide({
    .name = "Divide",
    .version = "opset1",
    .min_inputs = 2,
    .max_inputs = 2,
    .attributes = {{"m_pythondiv", true}},
    .rule = [](const Operands& operands) { return binary_rule(operands, require_number, operands[0].type, divide); },
    .kernel = divide,
});

const Op ops::PRelu({
    .name = "PReLU",
    .version = "opset1",
    .min_inputs = 2,
    .max_inputs = 2,
    .rule = prelu_rule,
    .kernel = prelu,
});

const Op ops::Select({
    .name = "Select",
    .version = "opset1",
    .min_inputs = 3,
    .max_inputs = 3,
    .rule = select_rule,
    .kernel = select_elements,
});

const std::vector<const Op*>& broadcasting_ops() {
  using namespace ops;
  static const std::vector list{
      &Add,        &Subtract,  &Multiply,   &Divide,    &Power,    &Maximum,      &Minimum,     &Mod,       &FloorMod,
      &Equal,      &NotEqual,  &Less,       &LessEqual, &Greater,  &GreaterEqual, &LogicalAnd,  &LogicalOr, &LogicalXor,
      &BitwiseAnd, &BitwiseOr, &BitwiseXor, &Select,    &Quantize, &Dequantize,   &FakeQuantize};
  return list;
}

}  // namespace tercet

// Ops between real numbers and codes. They compute in f32, as the formats that have them do.
#include "tercet/plugin/quantization.hpp"

#include <algorithm>
#include <cmath>

#include "core/ops/common.hpp"
#include "core/ops/walk.hpp"
#include "tercet/plugin/type_dispatch.hpp"

namespace tercet {
namespace {

PartialShape common_shape(const Operands& operands) {
  PartialShape shape;
  for (const TensorInfo* input : operands.inputs) shape = broadcast_shapes(shape, input->shape);
  return shape;
}

Outputs quantize_rule(const Operands& operands) {
  require_float(operands[0]);
  require_same_type(operands[0], operands[1]);
  CodeRange{operands[2].type};
  return {{operands[2].type, common_shape(operands)}};
}

Outputs dequantize_rule(const Operands& operands) {
  CodeRange{operands[0].type};
  require_float(operands[1], "the scale");
  require_same_type(operands[0], operands[2]);
  return {{operands[1].type, common_shape(operands)}};
}

/// Sets each output to `function(x, scale, zero point)`.
template <class Input, class Code, class Output, class Function>
void map_elements(const KernelCall& call, Function function) {
  const Shape& shape = call.outputs[0].shape();
  const auto view = [&](std::size_t place) { return broadcast_view(call.inputs[place].shape(), shape.size()); };
  const auto* x = elements_of<Input>(call.inputs[0]);
  const auto* scales = elements_of<float>(call.inputs[1]);
  const auto* zeros = elements_of<Code>(call.inputs[2]);
  auto* y = elements_of<Output>(call.outputs[0]);
  for_each_run(shape, {view(0), view(1), view(2), dense_view(shape)}, [&](const Run& run) {
    for (std::int64_t i = 0; i < run.length; ++i) {
      y[run.at(3, i)] = function(x[run.at(0, i)], scales[run.at(1, i)], zeros[run.at(2, i)]);
    }
  });
}

/// Calls `function(Code{})` for an integer type that `CodeRange` accepts.
template <class Function>
void with_code_type(ElementType type, Function function) {
  with_type(type, [&]<class Code>(Code code) {
    if constexpr (std::is_integral_v<Code> && sizeof(Code) <= 4 && !std::is_same_v<Code, bool>) function(code);
  });
}

void quantize_elements(const KernelCall& call) {
  with_code_type(call.outputs[0].type(), [&]<class Code>(Code) {
    map_elements<float, Code, Code>(call, [](float x, float scale, Code zero) {
      const double code = static_cast<double>(std::nearbyint(x / scale)) + zero;
      return std::isnan(code) ? std::numeric_limits<Code>::min() : convert_element<Code>(code);
    });
  });
}

void dequantize_elements(const KernelCall& call) {
  with_code_type(call.inputs[0].type(), [&]<class Code>(Code) {
    map_elements<Code, Code, float>(
        call, [](Code code, float scale, Code zero) { return static_cast<float>(std::int64_t{code} - zero) * scale; });
  });
}

Outputs fake_quantize_rule(const Operands& operands) {
  require_float(operands[0]);
  for (const TensorInfo* input : operands.inputs) require_same_type(operands[0], *input);
  const std::int64_t levels = operands.attributes.integer("levels");
  if (levels < 2) fail("levels must be at least 2, not {}", levels);
  return {{operands[0].type, common_shape(operands)}};
}

void fake_quantize(const KernelCall& call) {
  const Shape& shape = call.outputs[0].shape();
  const auto view = [&](std::size_t place) { return broadcast_view(call.inputs[place].shape(), shape.size()); };
  const auto at = [&](std::size_t place, std::int64_t index) { return elements_of<float>(call.inputs[place])[index]; };
  const auto steps = static_cast<float>(call.attributes.integer("levels") - 1);
  auto* y = elements_of<float>(call.outputs[0]);
  // First each element's share of the input range, then that share of the output range.
  for_each_run(shape, {view(0), view(1), view(2), dense_view(shape)}, [&](const Run& run) {
    for (std::int64_t i = 0; i < run.length; ++i) {
      const float x = at(0, run.at(0, i));
      const float low = at(1, run.at(1, i));
      const float high = at(2, run.at(2, i));
      y[run.at(3, i)] = x <= std::min(low, high)  ? 0
                        : x > std::max(low, high) ? steps
                                                  : std::nearbyint((x - low) / (high - low) * steps);
    }
  });
  for_each_run(shape, {view(3), view(4), dense_view(shape)}, [&](const Run& run) {
    for (std::int64_t i = 0; i < run.length; ++i) {
      const float low = at(3, run.at(0, i));
      y[run.at(2, i)] = y[run.at(2, i)] * ((at(4, run.at(1, i)) - low) / steps) + low;
    }
  });
}

}  // namespace

const Op ops::Quantize({
    .name = "Quantize",
    .version = "tercet1",
    .min_inputs = 3,
    .max_inputs = 3,
    .rule = quantize_rule,
    .kernel = floats_as(f32, quantize_elements),
});

const Op ops::Dequantize({
    .name = "Dequantize",
    .version = "tercet1",
    .min_inputs = 3,
    .max_inputs = 3,
    .rule = dequantize_rule,
    .kernel = floats_as(f32, dequantize_elements),
});

const Op ops::FakeQuantize({
    .name = "FakeQuantize",
    .version = "opset1",
    .min_inputs = 5,
    .max_inputs = 5,
    .attributes = {{.name = "levels", .initial = 256, .required = true}},
    .rule = fake_quantize_rule,
    .kernel = floats_as(f32, fake_quantize),
});

}  // namespace tercet

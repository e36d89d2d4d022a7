// Quantised operators, as float ops between Dequantize and Quantize.
#include "tercet/plugin/quantization.hpp"

#include "model_optimizer/onnx/element_types.hpp"
#include "model_optimizer/onnx/operators.hpp"

namespace tercet::onnx {
namespace {

/// Quantize or Dequantize, with a scale and a zero point for each block of positions along the node's axis.
Value by_blocks(const Layer& layer, const Op& op, Value x, Value scale, Value zero_point) {
  const LayerBuilder& build = layer.build;
  const std::int64_t axis = layer.axis(1);
  const std::int64_t block = layer.integer("block_size");
  if (block < 1 || block > INT32_MAX) fail("block_size must be from 0 to {}, but is {}", INT32_MAX, block);
  PartialShape blocks = x.shape();
  blocks[axis] = (blocks[axis] + (block - 1)) / block;
  if (!compatible(scale.shape(), blocks)) {
    fail("the scale must have shape {}, but has {}", to_string(blocks), to_string(scale.shape()));
  }
  const bool is_even = x.shape()[axis].known() && x.shape()[axis].value() % block == 0;
  const auto spread = [&](Value parameter) {
    if (element_count(parameter.shape()) == 1) return build.as_scalar(parameter);
    if (is_even) return build.unsqueeze(parameter, {axis + 1});
    return build.gather(parameter, build.divide(build.count_to(build.size(x, axis)), build.integer(block)), axis);
  };
  if (!is_even) return build(op, {x, spread(scale), spread(zero_point)});
  const Value split = build.concat({build.sizes(x, axis_range(0, axis)), build.integers({blocks[axis].value(), block}),
                                    build.sizes(x, axis_range(axis + 1, x.rank()))},
                                   0);
  return build.reshape_to(build(op, {build.reshape_to(x, split), spread(scale), spread(zero_point)}),
                          build.shape_of(x));
}

ElementType type_attribute(const Layer& layer, std::string_view name, ElementType fallback) {
  return layer.integer(name, 0) == 0 ? fallback : element_type(layer.integer(name));
}

Outputs quantize_linear(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  const ElementType precision = type_attribute(layer, "precision", layer.input(1).type());
  const auto real = [&](Value value) { return build.convert(value, is_float(precision) ? precision : f32); };
  const Value given = layer.optional_input(2);
  const ElementType type = type_attribute(layer, "output_dtype", given ? given.type() : u8);
  if (given && given.type() != type) fail("output_dtype differs from the type of the zero point");
  const Value zero_point = given ? given : build.scalar(type, 0);
  const Value x = real(layer.input(0));
  if (layer.integer("block_size", 0) != 0)
    return {by_blocks(layer, ops::Quantize, x, real(layer.input(1)), zero_point)};
  return {quantize(build, x, {real(layer.input(1)), zero_point, layer.integer("axis", 1)})};
}

Outputs dequantize_linear(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  const Value codes = layer.input(0);
  const Value scale = build.convert(layer.input(1), type_attribute(layer, "output_dtype", layer.input(1).type()));
  const Value zero_point = layer.optional_input(2) ? layer.input(2) : build.scalar(codes.type(), 0);
  if (layer.integer("block_size", 0) != 0) return {by_blocks(layer, ops::Dequantize, codes, scale, zero_point)};
  return {dequantize(build, codes, {scale, zero_point, layer.integer("axis", 1)})};
}

/// The range is widened to hold zero. An input of zeros gets the scale 1.
Outputs dynamic_quantize(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  const Value x = layer.input(0);
  const Ints axes = axis_range(0, x.rank());
  const Value low = build.apply(ops::Minimum, build.reduce(ops::ReduceMin, x, axes, false), 0.0);
  const Value high = build.apply(ops::Maximum, build.reduce(ops::ReduceMax, x, axes, false), 0.0);
  const Value scale = build.select(build(ops::Equal, {low, high}), 1.0, build.divide(build.subtract(high, low), 255.0));
  const Value zero_point = build(ops::Quantize, {build(ops::Negative, {low}), scale, build.scalar(u8, 0)});
  return {quantize(build, x, {scale, zero_point}), scale, zero_point};
}

/// What another operator gives for these inputs, with this node's attributes.
Value as_operator(const Layer& layer, std::string_view name, std::vector<Value> inputs) {
  Layer plain = layer;
  plain.operands = std::move(inputs);
  return find_operator(name)->translate(plain).front();
}

/// A list of parameters runs along the rows of the left matrix, or along the columns of the right one.
Value matrix(const LayerBuilder& build, Value codes, Value scale, Value zero_point, std::int64_t axis) {
  if (!zero_point) zero_point = build.scalar(codes.type(), 0);
  if (scale.rank() > 1 || zero_point.rank() > 1) return build(ops::Dequantize, {codes, scale, zero_point});
  return dequantize(build, codes, {scale, zero_point, axis});
}

Outputs linear_matmul(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  const auto scale = [&](std::size_t index) { return build.widen(layer.input(index)); };
  const Value product = build(ops::MatMul, {matrix(build, layer.input(0), scale(1), layer.input(2), -2),
                                            matrix(build, layer.input(3), scale(4), layer.input(5), -1)});
  return {quantize(build, product, {scale(6), layer.input(7), -2})};
}

Outputs linear_convolution(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  std::vector<Value> inputs{dequantize(build, layer.input(0), {layer.input(1), layer.input(2)}),
                            dequantize(build, layer.input(3), {layer.input(4), layer.input(5), 0})};
  if (const Value bias = layer.optional_input(8)) {
    inputs.push_back(dequantize(build, bias, {.scale = build.multiply(layer.input(1), layer.input(4)), .axis = 0}));
  }
  return {quantize(build, as_operator(layer, "Conv", inputs), {layer.input(6), layer.input(7)})};
}

// These two sum in f64, which is exact for every i32.

Outputs integer_matmul(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  const Value one = build.scalar(f64, 1);
  const Value product = build(ops::MatMul, {matrix(build, layer.input(0), one, layer.optional_input(2), -2),
                                            matrix(build, layer.input(1), one, layer.optional_input(3), -1)});
  return {build.convert(product, i32)};
}

Outputs integer_convolution(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  const Value one = build.scalar(f64, 1);
  const Value sums = as_operator(layer, "Conv",
                                 {dequantize(build, layer.input(0), {one, layer.optional_input(2)}),
                                  dequantize(build, layer.input(1), {one, layer.optional_input(3), 0})});
  return {build.convert(sums, i32)};
}

constexpr std::string_view window_attributes =
    "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER dilations group kernel_shape pads strides";

constexpr Operator operators[] = {
    {"QuantizeLinear", quantize_linear, 3, "axis block_size output_dtype precision saturate"},
    {"DequantizeLinear", dequantize_linear, 3, "axis block_size output_dtype"},
    {"DynamicQuantizeLinear", dynamic_quantize},
    {"QLinearMatMul", linear_matmul, 8},
    {"QLinearConv", linear_convolution, 9, window_attributes},
    {"MatMulInteger", integer_matmul, 4},
    {"ConvInteger", integer_convolution, 4, window_attributes},
};

}  // namespace

Operators quantization_operators() { return operators; }

}  // namespace tercet::onnx

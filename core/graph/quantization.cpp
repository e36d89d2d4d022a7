#include "tercet/plugin/quantization.hpp"

#include "tercet/plugin/axes.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet {
namespace {

/// A scale or a zero point, shaped to broadcast along one axis of `x`.
Value along_axis(const Builder& build, Value list, Value x, std::int64_t axis, std::string_view what) {
  if (element_count(list.shape()) == 1) return list.rank() == 0 ? list : build.reshape(list, {});
  axis = normalize_axis(axis, x.rank());
  if (list.rank() != 1 || !compatible(list.shape()[0], x.shape()[axis])) {
    fail("{} {} must have one element, or one for each position on axis {} of {}", what, to_string(list.shape()), axis,
         to_string(x.shape()));
  }
  Ints other_axes = axis_range(0, x.rank());
  other_axes.erase(other_axes.begin() + axis);
  return build.unsqueeze(list, other_axes);
}

Value apply(const Builder& build, const Op& op, Value x, const Quantization& quantization) {
  return build(op, {x, along_axis(build, quantization.scale, x, quantization.axis, "the scale"),
                    along_axis(build, quantization.zero_point, x, quantization.axis, "the zero point")});
}

}  // namespace

Quantization Quantization::of(const Builder& build, ElementType codes, const Reals& scales, const Ints& zero_points,
                              std::int64_t axis) {
  const CodeRange range(codes);
  for (const std::int64_t zero : zero_points) {
    if (zero < range.lowest || zero > range.highest)
      fail("the zero point {} is not of type {}", zero, to_string(codes));
  }
  const Ints zeros = zero_points.empty() ? Ints{0} : zero_points;
  return {build.constant(Tensor::copy_of(f64, {std::ssize(scales)}, scales.data()).converted(f32)),
          build.constant(Tensor::copy_of(i64, {std::ssize(zeros)}, zeros.data()).converted(codes)), axis};
}

Value quantize(const Builder& build, Value x, const Quantization& quantization) {
  if (!quantization.zero_point) fail("quantising needs a zero point, which gives the type");
  return apply(build, ops::Quantize, x, quantization);
}

Value dequantize(const Builder& build, Value codes, const Quantization& quantization) {
  const Value zero_point = quantization.zero_point ? quantization.zero_point : build.scalar(codes.type(), 0);
  return apply(build, ops::Dequantize, codes, {quantization.scale, zero_point, quantization.axis});
}

bool holds_quantized_weights(const Op& op, const TensorInfo& first_input) {
  return &op == &ops::Dequantize && first_input.value && first_input.rank() >= 2 && size_of(first_input.type) == 1;
}

bool has_scalar_step(const Node& node) {
  const Value scale = node.inputs[1];
  const Value zero_point = node.inputs[2];
  return scale.type() == f32 && scale.rank() == 0 && size_of(zero_point.type()) == 1 && zero_point.rank() == 0;
}

CodeRange::CodeRange(ElementType type) {
  if (!is_integer(type) || size_of(type) > 4) fail("codes must be integers of up to 32 bits, not {}", to_string(type));
  const auto count = static_cast<double>(std::int64_t{1} << (8 * size_of(type)));
  lowest = type == i8 || type == i16 || type == i32 ? -count / 2 : 0;
  highest = lowest + count - 1;
}

}  // namespace tercet

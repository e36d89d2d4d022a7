#include <algorithm>

#include "core/ops/common.hpp"
#include "core/ops/window_geometry.hpp"

namespace tercet {
namespace {

constexpr std::int64_t max_window_attribute = INT32_MAX;

struct WindowAxis {
  Dim input, kernel, output;
  std::int64_t stride = 1, dilation = 1;
  Dim pad_begin, pad_end;

  /// From the first tap to the last.
  Dim span() const { return (kernel - 1) * dilation + 1; }
};

/// A list with one entry for each spatial axis. One that is empty or absent is all `fallback`.
Ints spatial_list(const Operands& operands, std::string_view name, std::int64_t fallback, std::int64_t lowest) {
  const std::size_t count = operands[0].shape.size() - 2;
  const AttributeValue* value = operands.attributes.find(name);
  Ints list = value != nullptr ? std::get<Ints>(*value) : Ints{};
  if (list.empty()) list.assign(count, fallback);
  if (list.size() != count) fail("{} has {} entries, but the input has {} spatial axes", name, list.size(), count);
  for (const std::int64_t entry : list) {
    if (entry < lowest || entry > max_window_attribute) {
      fail("{} holds {}, but must be from {} to {}", name, entry, lowest, max_window_attribute);
    }
  }
  return list;
}

Dim at_least_zero(Dim size) { return size.known() ? std::max<std::int64_t>(size.value(), 0) : size; }

void resolve_forward(WindowAxis& axis, std::string_view auto_pad, std::string_view rounding) {
  if (auto_pad.starts_with("same")) {
    const Dim steps = (axis.input + (axis.stride - 1)) / axis.stride;
    const Dim total = at_least_zero((steps - 1) * axis.stride + axis.span() - axis.input);
    axis.pad_begin = auto_pad == "same_upper" ? total / 2 : total - total / 2;
    axis.pad_end = total - axis.pad_begin;
    if (axis.input == 0 || rounding != "ceil") {
      axis.output = steps;
      return;
    }
  }
  const Dim padded = axis.input + axis.pad_begin + axis.pad_end;
  axis.output = (padded - axis.span() + (rounding == "floor" ? 0 : axis.stride - 1)) / axis.stride + 1;
  if (!axis.output.known()) return;
  const Dim last_start = (axis.output - 1) * axis.stride - axis.pad_begin;
  if (rounding == "ceil_torch" && last_start.value() >= axis.input.value()) axis.output = axis.output - 1;
  if (axis.output.value() < 1) {
    fail("a window of size {} does not fit in an input of size {} with its pads", axis.span().value(), padded.value());
  }
}

/// `axis.output` is already set if `is_sized`. Only then does "same" mean any padding.
void resolve_transposed(WindowAxis& axis, std::string_view auto_pad, std::int64_t output_padding, bool is_sized) {
  if (axis.input == 0) fail("a spatial axis of the input is empty");
  const Dim reach = (axis.input - 1) * axis.stride + axis.span();
  if (!is_sized) {
    axis.output = reach + output_padding - axis.pad_begin - axis.pad_end;
  } else if (auto_pad.starts_with("same")) {
    const Dim total = at_least_zero(reach + output_padding - axis.output);
    axis.pad_begin = auto_pad == "same_upper" ? total - total / 2 : total / 2;
  }
  if (axis.output.value_or(1) < 1) fail("a spatial axis of the output would have size {}", axis.output.value());
  axis.pad_end = reach - axis.pad_begin - axis.output;
}

PartialShape kernel_sizes(const Operands& operands, bool is_pool) {
  if (is_pool) return to_partial(spatial_list(operands, "kernel", 0, 1));
  const PartialShape& weights = operands[1].shape;
  PartialShape kernel(weights.end() - (operands[0].rank() - 2), weights.end());
  if (std::ranges::count(kernel, Dim(0)) > 0) fail("weights of shape {} have an empty kernel", to_string(weights));
  return kernel;
}

std::vector<WindowAxis> resolve_axes(const Op& op, const Operands& operands) {
  const bool is_pool = &op == &ops::MaxPool || &op == &ops::AvgPool;
  const bool is_transposed = &op == &ops::ConvolutionBackpropData || &op == &ops::GroupConvolutionBackpropData;
  const std::string& auto_pad = operands.attributes.text("auto_pad");
  const PartialShape kernel = kernel_sizes(operands, is_pool);
  const auto pads = [&](std::string_view name) {
    if (auto_pad != "explicit") return Ints(kernel.size());
    return spatial_list(operands, name, 0, is_transposed ? -max_window_attribute : 0);
  };
  const Ints pads_begin = pads("pads_begin");
  const Ints pads_end = pads("pads_end");
  const Ints strides = spatial_list(operands, "strides", 1, 1);
  const Ints dilations = spatial_list(operands, "dilations", 1, 1);
  const Ints output_padding = spatial_list(operands, "output_padding", 0, 0);
  const bool is_sized = operands.size() == 3;
  const PartialShape sizes = is_sized ? integer_list(operands[2], "the output shape") : PartialShape(kernel.size());
  if (sizes.size() != kernel.size()) {
    fail("the output shape has {} entries, but the input has {} spatial axes", sizes.size(), kernel.size());
  }

  std::vector<WindowAxis> axes(kernel.size());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    axes[i] = {operands[0].shape[i + 2], kernel[i], sizes[i], strides[i], dilations[i], pads_begin[i], pads_end[i]};
    if (is_transposed) {
      resolve_transposed(axes[i], auto_pad, output_padding[i], is_sized);
    } else {
      resolve_forward(axes[i], auto_pad, is_pool ? operands.attributes.text("rounding_type") : "floor");
    }
  }
  return axes;
}

}  // namespace

std::vector<AttributeDefinition> window_attributes(std::vector<AttributeDefinition> others) {
  others.insert(
      others.begin(),
      {{"strides", Ints{}},
       {"pads_begin", Ints{}},
       {"pads_end", Ints{}},
       {.name = "auto_pad", .initial = "explicit", .choices = {"explicit", "valid", "same_upper", "same_lower"}}});
  return others;
}

PartialShape window_output_shape(const Op& op, const Operands& operands, Dim channels) {
  PartialShape shape{operands[0].shape[0], channels};
  for (const WindowAxis& axis : resolve_axes(op, operands)) shape.push_back(axis.output);
  return shape;
}

TapRange Window::taps_at(std::size_t axis, std::int64_t position) const {
  const std::int64_t start = position * strides[axis] - pads_begin[axis];
  const auto taps_before = [&](std::int64_t end) {
    return std::clamp<std::int64_t>(ceil_div(end - start, dilations[axis]), 0, kernel[axis]);
  };
  return {taps_before(0), taps_before(input[axis]), taps_before(input[axis] + pads_end[axis])};
}

Window resolve_window(const Op& op, const Operands& operands) {
  Window window;
  for (const WindowAxis& axis : resolve_axes(op, operands)) {
    window.kernel.push_back(axis.kernel.value());
    window.strides.push_back(axis.stride);
    window.dilations.push_back(axis.dilation);
    window.pads_begin.push_back(axis.pad_begin.value());
    window.pads_end.push_back(axis.pad_end.value());
    window.input.push_back(axis.input.value());
    window.output.push_back(axis.output.value());
  }
  return window;
}

}  // namespace tercet

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/graph/kernel_operands.hpp"
#include "core/ops/common.hpp"
#include "core/ops/window_geometry.hpp"

namespace tercet {
namespace {

std::vector<AttributeDefinition> pool_attributes(std::vector<AttributeDefinition> others) {
  others.push_back({.name = "kernel", .initial = Ints{}, .required = true});
  others.push_back({.name = "rounding_type", .initial = "floor", .choices = {"floor", "ceil", "ceil_torch"}});
  return window_attributes(std::move(others));
}

PartialShape pooled_shape(const Op& op, const Operands& operands) {
  require_rank_between(operands[0], 3, 5);
  return window_output_shape(op, operands, operands[0].shape[1]);
}

/// What the window covers at one position of the output.
struct Footprint {
  /// Places in one plane of the input, rising.
  Ints sources{0};
  /// The number of taps, counting those in the pads.
  double padded_taps = 1;
};

Footprint footprint_at(const Window& window, const Ints& position) {
  Footprint footprint;
  for (std::size_t axis = 0; axis < position.size(); ++axis) {
    const std::int64_t size = window.input[axis];
    const std::int64_t step = window.dilations[axis];
    const std::int64_t start = position[axis] * window.strides[axis] - window.pads_begin[axis];
    const auto [first, end, padded] = window.taps_at(axis, position[axis]);
    Ints refined;
    for (const std::int64_t outer : footprint.sources) {
      for (std::int64_t tap = first; tap < end; ++tap) refined.push_back(outer * size + start + tap * step);
    }
    footprint.sources = std::move(refined);
    footprint.padded_taps *= padded;
  }
  return footprint;
}

/// Calls `visit(footprint, start of the input's plane, place in the output)` for each element of the output.
template <class Visit>
void for_each_window(const Op& op, const KernelCall& call, const Visit& visit) {
  const Window window = resolve_window(op, KernelOperands(call));
  const std::int64_t input_area = element_count(window.input);
  const std::int64_t output_area = element_count(window.output);
  const std::int64_t planes = call.inputs[0].shape()[0] * call.inputs[0].shape()[1];
  Ints position(window.output.size());
  for (std::int64_t place = 0; place < output_area; ++place, next_index(position, window.output)) {
    const Footprint footprint = footprint_at(window, position);
    for (std::int64_t plane = 0; plane < planes; ++plane) {
      visit(footprint, plane * input_area, plane * output_area + place);
    }
  }
}

Outputs max_pool_rule(const Operands& operands) {
  require_number(operands[0]);
  const PartialShape shape = pooled_shape(ops::MaxPool, operands);
  normalize_axis(operands.attributes.integer("axis"), operands[0].rank());
  return {{operands[0].type, shape}, {index_type(operands.attributes, "index_element_type"), shape}};
}

/// A window that covers only padding gives the lowest float, and index 0. The first NaN in a window wins.
void max_pool(const KernelCall& call) {
  const std::span<const double> input = call.inputs[0].data<double>();
  const std::span<double> values = call.outputs[0].data<double>();
  const std::span<const std::int64_t> shape = call.inputs[0].shape();
  const std::int64_t period =
      element_count(shape.subspan(normalize_axis(call.attributes.integer("axis"), std::ssize(shape))));
  const Tensor indices = Tensor::zeros(i64, call.outputs[1].shape());
  const std::span<std::int64_t> places = indices.data<std::int64_t>();

  for_each_window(ops::MaxPool, call, [&](const Footprint& footprint, std::int64_t plane, std::int64_t place) {
    values[place] = std::numeric_limits<float>::lowest();
    if (footprint.sources.empty()) return;
    std::int64_t best = plane + footprint.sources.front();
    for (const std::int64_t source : footprint.sources) {
      if (!std::isnan(input[best]) && !(input[plane + source] <= input[best])) best = plane + source;
    }
    values[place] = input[best];
    places[place] = best % period;
  });
  store(indices, call.outputs[1]);
}

Outputs average_pool_rule(const Operands& operands) {
  require_float(operands[0]);
  return {{operands[0].type, pooled_shape(ops::AvgPool, operands)}};
}

void average_pool(const KernelCall& call) {
  const std::span<const double> input = call.inputs[0].data<double>();
  const std::span<double> output = call.outputs[0].data<double>();
  const bool exclude_pad = call.attributes.flag("exclude-pad");
  for_each_window(ops::AvgPool, call, [&](const Footprint& footprint, std::int64_t plane, std::int64_t place) {
    double sum = 0;
    for (const std::int64_t source : footprint.sources) sum += input[plane + source];
    const double count = exclude_pad ? static_cast<double>(footprint.sources.size()) : footprint.padded_taps;
    output[place] = sum / std::max(count, 1.0);
  });
}

}  // namespace

const Op ops::MaxPool({
    .name = "MaxPool",
    .version = "opset14",
    .attributes = pool_attributes({{"dilations", Ints{}}, {"index_element_type", i64}, {"axis", 0}}),
    .rule = max_pool_rule,
    .kernel = [](const KernelCall& call) { run_as(f64, 1, call, max_pool); },
});

const Op ops::AvgPool({
    .name = "AvgPool",
    .version = "opset14",
    .attributes = pool_attributes({{"exclude-pad", true}}),
    .rule = average_pool_rule,
    .kernel = floats_as(f64, average_pool),
});

}  // namespace tercet

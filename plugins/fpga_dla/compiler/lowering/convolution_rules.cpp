// Convolutions, transposed convolutions and fully connected layers.
#include <fmt/format.h>

#include <numeric>

#include "plugins/fpga_dla/compiler/filter.hpp"
#include "plugins/fpga_dla/compiler/lowering/patches.hpp"
#include "plugins/fpga_dla/compiler/lowering/rules.hpp"
#include "tercet/plugin/axes.hpp"
#include "tercet/plugin/image_family.hpp"
#include "tercet/plugin/ops.hpp"

namespace tercet::fpga {
namespace {

constexpr double largest_weight = 1e12;
/// A transposed convolution takes a sweep for each output phase.
constexpr std::int64_t most_phases = 1024;

bool is_transposed(const Node& node) {
  return node.is(ops::ConvolutionBackpropData) || node.is(ops::GroupConvolutionBackpropData);
}

Kernel kernel_of(const Node& node) {
  const Tensor& weights = node.inputs[1].known();
  const bool is_grouped = node.is(ops::GroupConvolution) || node.is(ops::GroupConvolutionBackpropData);
  const Extent sizes = extent_of(Shape(weights.shape().begin() + is_grouped, weights.shape().end()));
  const std::int64_t taps = sizes.height * sizes.width;
  Kernel kernel{weights,
                sizes.images,
                sizes.channels,
                sizes.height,
                sizes.width,
                sizes.images * sizes.channels * taps,
                sizes.channels * taps,
                taps};
  if (is_transposed(node) || (node.is(ops::MatMul) && !node.attributes.flag("transpose_b"))) {
    std::swap(kernel.outputs, kernel.inputs);
    std::swap(kernel.output_stride, kernel.input_stride);
  }
  return kernel;
}

/// For `scan_once`. Layers may read one constant in different ways.
std::string question(std::string_view topic, const Kernel& kernel) {
  return fmt::format("{} {} {} {} {}", topic, kernel.outputs, kernel.inputs, kernel.output_stride, kernel.input_stride);
}

std::string kernel_refusal(const Architecture& architecture, const Node& node, std::int64_t window) {
  const Kernel kernel = kernel_of(node);
  const std::int64_t channels = node.inputs[0].shape()[1].value();
  const std::int64_t groups = channels / kernel.inputs;
  // The lanes of an output block may belong to several groups, which need not start at a block's start.
  const std::int64_t groups_in_block = std::min(groups, ceil_div(architecture.c_vec - 1, kernel.outputs) + 1);
  const std::int64_t depth = ceil_div(groups_in_block * kernel.inputs, architecture.c_vec) + (groups > 1 ? 1 : 0);
  if (architecture.is_binary() &&
      !scan_once(kernel.values, question("binary", kernel), [&] { return is_binary(kernel); })) {
    return "this image takes only weights that have one size in each filter; 'tercet convert --binarize' makes them so";
  }
  if (static_cast<std::uint64_t>(kernel.values.size()) * architecture.stored_weight_bits() / 8 >
      architecture.memory_bytes()) {
    return "its weights are larger than the device's memory";
  }
  return sum_refusal(architecture, depth * kernel.rows * kernel.columns, depth * window);
}

std::string convolution_refusal(const Architecture& architecture, const Node& node) {
  if (node.inputs.size() == 3 && !node.inputs[2].known()) return "its output shape must be constant";
  if (std::string reason = constant_refusal(node.inputs[1], "its weights", largest_weight); !reason.empty())
    return reason;
  if (std::string reason = window_refusal(node); !reason.empty()) return reason;
  const Window window = planar_window(node);
  if (is_transposed(node) && window.strides[0] * window.strides[1] > most_phases) {
    return fmt::format("its strides must multiply to at most {}", most_phases);
  }
  return kernel_refusal(architecture, node, axis_of(window, 0).span() * axis_of(window, 1).span());
}

std::string product_refusal(const Architecture& architecture, const Node& node) {
  if (std::string reason = constant_refusal(node.inputs[1], "its second input", largest_weight); !reason.empty()) {
    return reason;
  }
  if (node.inputs[0].rank() != 2 || node.inputs[1].rank() != 2 || node.attributes.flag("transpose_a")) {
    return "the overlay multiplies only rows of inputs by one matrix, as a fully connected layer does";
  }
  return kernel_refusal(architecture, node, 1);
}

/// One axis for each phase of the output, with the taps that reach that phase.
std::vector<Axis> transposed_axes(const Window& window, std::size_t axis) {
  const std::int64_t stride = window.strides[axis];
  const std::int64_t dilation = window.dilations[axis];
  const std::int64_t common = std::gcd(stride, dilation);
  std::vector<Axis> phases;
  for (std::int64_t phase = 0; phase < std::min(stride, window.output[axis]); ++phase) {
    const auto offset = [&](std::int64_t tap) { return phase + window.pads_begin[axis] - tap * dilation; };
    std::int64_t last = window.kernel[axis] - 1;
    while (last >= 0 && offset(last) % stride != 0) --last;
    // A phase that no tap reaches gets the tap -1, whose weights are zero.
    phases.push_back({.count = ceil_div(window.output[axis] - phase, stride),
                      .start = last < 0 ? 0 : offset(last) / stride,
                      .taps = last < 0 ? 1 : last / (stride / common) + 1,
                      .dilation = dilation / common,
                      .first_tap = last,
                      .tap_step = -stride / common,
                      .output_start = phase,
                      .output_step = stride});
  }
  return phases;
}

Held convolve(Lowering& lowering, const Node& node, const std::vector<Axis>& rows, const std::vector<Axis>& columns) {
  const Kernel kernel = kernel_of(node);
  const Extent input = extent_of(node.inputs[0]);
  const Extent output = extent_of(node.output());
  const bool may_use_winograd =
      lowering.architecture.has_winograd() && kernel.columns > 1 &&
      scan_once(kernel.values, question("winograd", kernel), [&] { return suits_winograd(kernel); });
  const auto sweep_of = [&](const FeatureMap& x, const FeatureMap& y, const Axis& row, const Axis& column) {
    Sweep sweep = lowering.copy_sweep(x, y);
    sweep.kernel = kernel;
    sweep.may_use_winograd = may_use_winograd;
    sweep.rows = row;
    sweep.columns = column;
    return sweep;
  };

  const Held source = lowering.held(node.inputs[0]);
  if (source.port && !is_transposed(node) && input.channels == kernel.inputs &&
      input.channels < lowering.architecture.c_vec) {
    FeatureMap y = lowering.create(output, lowering.dense_lanes(output.channels));
    Sweep sweep = sweep_of({}, y, rows[0], columns[0]);
    if (try_read_patches(lowering, *source.port, input, source.shift, sweep)) {
      lowering.graph.inputs.back().layout.is_channels_last = source.is_channels_last;
      lowering.add_convolution(std::move(sweep), y);
      return Held::of(std::move(y));
    }
  }

  FeatureMap x = lowering.features(node.inputs[0]);
  const bool is_depthwise = kernel.inputs == 1 && kernel.outputs == 1;
  const bool has_holes = lowering.blocks_of(x) > ceil_div(x.channels, lowering.architecture.c_vec);
  // Without an eltwise block, holes could make a sum longer than one sweep can be.
  if (has_holes && !is_depthwise && !lowering.architecture.has_eltwise) x = lowering.compacted(x);
  FeatureMap y = lowering.create(output, is_depthwise ? x.lanes : lowering.dense_lanes(output.channels));
  for (const Axis& row : rows) {
    for (const Axis& column : columns) lowering.add_convolution(sweep_of(x, y, row, column), y);
  }
  return Held::of(std::move(y));
}

Held lower_convolution(Lowering& lowering, const Node& node) {
  const Window window = planar_window(node);
  if (is_transposed(node)) return convolve(lowering, node, transposed_axes(window, 0), transposed_axes(window, 1));
  return convolve(lowering, node, {axis_of(window, 0)}, {axis_of(window, 1)});
}

Held lower_product(Lowering& lowering, const Node& node) { return convolve(lowering, node, {Axis{}}, {Axis{}}); }

}  // namespace

std::vector<Rule> convolution_rules() {
  return {
      {{&ops::Convolution, &ops::GroupConvolution, &ops::ConvolutionBackpropData, &ops::GroupConvolutionBackpropData},
       convolution_refusal,
       lower_convolution},
      {{&ops::MatMul}, product_refusal, lower_product}};
}

}  // namespace tercet::fpga

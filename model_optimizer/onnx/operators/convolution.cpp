#include <algorithm>

#include "model_optimizer/common/image_layers.hpp"
#include "model_optimizer/onnx/operators.hpp"
#include "model_optimizer/onnx/operators/window_geometry.hpp"

namespace tercet::onnx {
namespace {

/// The kernel's sizes, from the weights, with those that they leave open from `kernel_shape`.
PartialShape kernel_of(const Layer& layer) {
  const PartialShape& weights = layer.input(1).shape();
  if (weights.size() != layer.input(0).shape().size()) {
    fail("weights of shape {} do not fit an input of shape {}", to_string(weights), to_string(layer.input(0).shape()));
  }
  PartialShape kernel(weights.begin() + 2, weights.end());
  PartialShape stated = to_partial(layer.integers("kernel_shape", Ints{}));
  if (stated.empty()) return kernel;
  if (!compatible(stated, kernel))
    fail("kernel_shape {} does not fit weights {}", to_string(stated), to_string(weights));
  return stated;
}

Outputs convolution(const Layer& layer) {
  const WindowGeometry window(layer, layer.input(0).rank() - 2);
  kernel_of(layer);
  const Value sums =
      convolve(layer.build, layer.input(0), layer.input(1), layer.integer("group", 1), window.attributes());
  return {add_bias(layer.build, sums, layer.optional_input(2))};
}

/// A depthwise convolution of the past samples and the new ones. The last of them are the next state.
Outputs causal_convolution(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  const Value x = layer.input(0);
  const Value weights = layer.input(1);
  if (x.rank() != 3 || weights.rank() != 3) fail("the input and the weights must have rank 3");
  const std::int64_t dilation = layer.integer("dilation", 1);
  const Value history = build.multiply(build.subtract(build.sizes(weights, {2}), 1.0), build.integer(dilation));
  const Value past = layer.optional_input(3);
  const Value samples = past ? build.concat({past, x}, 2) : pad_spatially(build, x, history, build.integers({0}), 0);
  const Value sums =
      build(ops::GroupConvolution, {samples, build.unsqueeze(weights, {1})}, {{"dilations", Ints{dilation}}});
  const Value y = add_bias(build, sums, layer.optional_input(2));
  const Value state = build(ops::Slice, {samples, build.sizes(x, {2}), build.integers({INT64_MAX}), build.integers({1}),
                                         build.integers({2})});
  return {layer.text("activation", "none") == "none" ? y : build(ops::Swish, {y}), state};
}

/// Crops a transposed convolution's whole result to `output_shape`, from both sides. What is lacking is added last.
Value fit_output(const Layer& layer, Value whole, Ints target, bool odd_pad_last) {
  const LayerBuilder& build = layer.build;
  if (std::ssize(target) == whole.rank()) target.erase(target.begin(), target.begin() + 2);
  if (std::ssize(target) != whole.rank() - 2 || std::ranges::min(target) < 1) {
    fail("output_shape {} does not give each spatial axis a size", to_string(target));
  }
  const Value excess = build.subtract(build.sizes(whole, axis_range(2, whole.rank())), build.integers(target));
  const Value front = build.divide(build.add(build.apply(ops::Maximum, excess, 0.0), odd_pad_last ? 0.0 : 1.0), 2.0);
  return pad_spatially(build, whole, build(ops::Negative, {front}), build.subtract(front, excess), 0);
}

Outputs transposed_convolution(const Layer& layer) {
  const std::int64_t spatial_rank = layer.input(0).rank() - 2;
  WindowGeometry window(layer, spatial_rank);
  const PartialShape kernel = kernel_of(layer);
  Ints output_padding = window_list(layer, "output_padding", spatial_rank, 0);
  const Ints output_shape = layer.integers("output_shape", Ints{});
  const bool odd_pad_last = window.auto_pad == "same_upper";

  if (!output_shape.empty()) {
    window.pads_begin = window.pads_end = Ints(spatial_rank, 0);
  } else if (!window.is_explicit()) {
    // The output is the input times the stride, so the pads are the same for any input.
    for (std::int64_t axis = 0; axis < spatial_rank; ++axis) {
      if (!kernel[axis].known()) fail("auto_pad needs a kernel of known size");
      const Dim reach = (kernel[axis] - 1) * window.dilations[axis] + 1;
      const std::int64_t excess = (reach + output_padding[axis] - window.strides[axis]).value();
      const std::int64_t total = std::max<std::int64_t>(excess, 0);
      window.pads_begin[axis] = odd_pad_last ? total / 2 : total - total / 2;
      window.pads_end[axis] = total - window.pads_begin[axis];
      output_padding[axis] += total - excess;
    }
  }
  window.auto_pad = "explicit";
  Attributes attributes = window.attributes();
  attributes.set("output_padding", output_padding);
  Value sums = convolve_transposed(layer.build, layer.input(0), layer.input(1), layer.integer("group", 1), attributes);
  if (!output_shape.empty()) sums = fit_output(layer, sums, output_shape, odd_pad_last);
  return {add_bias(layer.build, sums, layer.optional_input(2))};
}

/// Where each tap of a deformable convolution reads along spatial axis 0 or 1, from -1 to 1 as GridSample wants it.
/// `offsets` is [batch * offset groups, taps, 2, output height, output width].
Value deformed_coordinates(const Layer& layer, const WindowGeometry& window, Value offsets, std::int64_t axis) {
  const LayerBuilder& build = layer.build;
  const Value offset = build.gather(offsets, build.integer(axis), 2);
  const Value kernel_width = build.size(layer.input(1), 3);
  const Value tap = build.apply(axis == 0 ? ops::Divide : ops::FloorMod, build.positions(offset, 1), kernel_width);
  const Value start = build.multiply(build.positions(offset, 2 + axis), build.integer(window.strides[axis]));
  const Value regular = build.add(build.subtract(start, build.integer(window.pads_begin[axis])),
                                  build.multiply(tap, build.integer(window.dilations[axis])));
  const Value place = build.add(offset, build.convert(regular, offset.type()));
  const Value size = build.convert(build.size(layer.input(0), 2 + axis), offset.type());
  return build.subtract(build.divide(build.add(build.scale(place, 2), 1.0), size), 1.0);
}

/// Samples every tap's input, and then sums over channels and taps as a 1 x 1 convolution.
Outputs deformable_convolution(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  const Value x = layer.input(0);
  const Value weights = layer.input(1);
  const Value given_offsets = layer.input(2);
  if (x.rank() != 4 || given_offsets.rank() != 4) fail("only 2 spatial axes are supported");
  const WindowGeometry window(layer, 2);
  kernel_of(layer);
  const std::int64_t offset_groups = layer.integer("offset_group", 1);
  if (offset_groups < 1) fail("offset_group must be positive, but is {}", offset_groups);

  const Value planes = build.multiply(build.sizes(x, {0}), build.integer(offset_groups));
  const Value taps = build.volume(weights, {2, 3});
  const Value output_sizes = build.sizes(given_offsets, {2, 3});
  const auto shaped = [&](Value value, std::vector<Value> sizes) {
    return build.reshape_to(value, build.concat(std::move(sizes), 0));
  };
  const Value rest = build.integers({-1});
  const Value offsets = shaped(build.widen(given_offsets), {planes, taps, build.integers({2}), output_sizes});
  const Value points = stack_along(
      build, {deformed_coordinates(layer, window, offsets, 1), deformed_coordinates(layer, window, offsets, 0)}, 4);
  const Value images = shaped(build.widen(x), {planes, rest, build.sizes(x, {2, 3})});
  Value samples = build.convert(build(ops::GridSample, {images, build.reshape(points, {0, 0, -1, 2})}), x.type());
  if (const Value mask = layer.optional_input(4)) {
    samples = build.multiply(samples, shaped(mask, {planes, build.integers({1}), taps, rest}));
  }
  const Value columns = shaped(samples, {build.sizes(x, {0}), build.multiply(build.sizes(x, {1}), taps), output_sizes});
  const Value filters = build.split_groups(build.reshape(weights, {0, -1, 1, 1}), layer.integer("group", 1));
  const Attributes pointwise{
      {"strides", Ints{1, 1}}, {"dilations", Ints{1, 1}}, {"pads_begin", Ints{0, 0}}, {"pads_end", Ints{0, 0}}};
  return {add_bias(build, build(ops::GroupConvolution, {columns, filters}, pointwise), layer.optional_input(3))};
}

/// Adds blocks into an image: a transposed convolution whose weights put each block's element at its own tap.
Outputs columns_to_image(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  const Value x = layer.input(0);
  const Value image = layer.list("image_shape", 1);
  const Value block = layer.list("block_shape", 2);
  const WindowGeometry window(layer, std::ssize(image.info().elements()));
  const Value strides = build.integers(window.strides);
  const Value padded = build.add(image, build.add(build.integers(window.pads_begin), build.integers(window.pads_end)));
  const Value reach = build.add(build.multiply(build.subtract(block, 1.0), build.integers(window.dilations)), 1.0);
  const Value places = build.add(build.divide(build.subtract(padded, reach), strides), 1.0);
  const Value taps = build.reduce(ops::ReduceProd, block, {0}, true);

  const Value tap = build.count_to(build.as_scalar(taps));
  const Value identity = build.convert(build(ops::Equal, {build.unsqueeze(tap, {1}), tap}), x.type());
  const Value weights = build.reshape_to(identity, build.concat({taps, build.integers({1}), block}, 0));
  const Value leading = build.concat({build.sizes(x, {0}), build.divide(build.sizes(x, {1}), taps)}, 0);
  const Value planes = build.reduce(ops::ReduceProd, leading, {0}, true);
  const Value blocks = build.reshape_to(x, build.concat({planes, taps, places}, 0));
  WindowGeometry unpadded = window;
  unpadded.pads_begin = unpadded.pads_end = Ints(window.strides.size(), 0);
  const Value whole = build(ops::ConvolutionBackpropData, {blocks, weights}, unpadded.attributes());

  const Value front = build.integers(window.pads_begin);
  const Value lacking = build.subtract(build.add(image, front), build.sizes(whole, axis_range(2, whole.rank())));
  const Value fitted = pad_spatially(build, whole, build(ops::Negative, {front}), lacking, 0);
  return {build.reshape_to(fitted, build.concat({leading, image}, 0))};
}

constexpr Operator operators[] = {
    {"Conv", convolution, 3, "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER dilations group kernel_shape pads strides"},
    {"ConvTranspose", transposed_convolution, 3,
     "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER dilations group kernel_shape output_padding output_shape pads "
     "strides"},
    {"CausalConvWithState", causal_convolution, 4, "activation=none|silu|swish dilation"},
    {"DeformConv", deformable_convolution, 5, "dilations group kernel_shape offset_group pads strides"},
    {"Col2Im", columns_to_image, 3, "dilations pads strides"},
};

}  // namespace

Operators convolution_operators() { return operators; }

}  // namespace tercet::onnx

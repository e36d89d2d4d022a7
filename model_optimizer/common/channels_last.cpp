#include "model_optimizer/common/channels_last.hpp"

#include <algorithm>

#include "model_optimizer/common/elementwise.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet {
namespace {

/// The order that moves the last axis to place 1.
Ints channels_first_order(std::int64_t rank) {
  if (rank < 2) fail("the input needs a batch and channels, but has rank {}", rank);
  Ints order = axis_range(0, rank);
  std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return order;
}

Dim channel_count(Value x, Channels channels) {
  return x.shape()[normalize_axis(channels == Channels::last ? -1 : 1, x.rank())];
}

Attributes window_attributes(const Sliding& sliding) {
  return {{"strides", sliding.strides},
          {"pads_begin", sliding.pads_begin},
          {"pads_end", sliding.pads_end},
          {"auto_pad", sliding.pads_to_same ? "same_upper" : "explicit"}};
}

Value slide(const Builder& build, const Op& op, std::vector<Value> inputs, const Attributes& attributes,
            Channels channels) {
  inputs[0] = to_channels_first(build, inputs[0], channels);
  return from_channels_first(build, build(op, std::move(inputs), attributes), channels);
}

Value convolve_with(const Builder& build, const Op& op, Value x, Value kernel, const Sliding& sliding) {
  Attributes attributes = window_attributes(sliding);
  attributes.set("dilations", sliding.dilations);
  return slide(build, op, {x, kernel}, attributes, sliding.channels);
}

/// Where each new pixel lies on an axis of `x`, in f32 and in TensorFlow's order of steps: its rounding picks pixels.
Value source_positions(const LayerBuilder& build, Value x, std::int64_t axis, Value size, const Resizing& resizing) {
  const auto span = [&](Value count) {
    count = build.convert(count, f32);
    return resizing.align_corners ? build.subtract(count, 1.0) : count;
  };
  const Value step = build.divide(span(build.size(x, axis)), build.apply(ops::Maximum, span(size), 1.0));
  const Value places = build.convert(build.count_to(size), f32);
  return build.multiply(resizing.half_pixel_centers ? build.add(places, 0.5) : places, step);
}

Value pixels_at(const LayerBuilder& build, Value x, std::int64_t axis, Value positions) {
  const Value last = build.subtract(build.size(x, axis), 1.0);
  return build.gather(x, build.clamp(build.convert(positions, i64), 0.0, last), axis);
}

Value pick_nearest(const LayerBuilder& build, Value x, std::int64_t axis, Value size, const Resizing& resizing) {
  const Value positions = source_positions(build, x, axis, size, resizing);
  if (!resizing.align_corners) return pixels_at(build, x, axis, positions);
  return pixels_at(build, x, axis, build(ops::Round, {positions}, {{"mode", "half_away_from_zero"}}));
}

/// Keys's kernel, which TensorFlow reads from a table of 1024 steps. With half-pixel centres, taps outside the
/// picture count for nothing.
Value mix_cubic(const LayerBuilder& build, Value x, std::int64_t axis, Value size, const Resizing& resizing) {
  constexpr double table_steps = 1024;
  const double a = resizing.half_pixel_centers ? -0.5 : -0.75;
  Value positions = source_positions(build, x, axis, size, resizing);
  if (resizing.half_pixel_centers) positions = build.subtract(positions, 0.5);
  positions = build.divide(build(ops::Round, {build.multiply(positions, table_steps)}), table_steps);
  const Value taps = build.add(build(ops::Floor, {positions}),
                               build.convert(build.unsqueeze(build.integers({-1, 0, 1, 2}), {1}), f32));
  const Value distance = build(ops::Abs, {build.subtract(taps, positions)});
  Value weights = cubic_weights(build, distance, a);
  if (resizing.half_pixel_centers) {
    const Value inside = build.clamp(taps, 0.0, build.subtract(build.convert(build.size(x, axis), f32), 1.0));
    weights = build.select(build(ops::Equal, {inside, taps}), weights, 0.0);
    weights = build.divide(weights, build.reduce(ops::ReduceSum, weights, {0}, true));
  }
  weights = build.unsqueeze(build.convert(weights, x.type()), axis_range(2, x.rank() - axis + 1));
  return build.reduce(ops::ReduceSum, build.multiply(pixels_at(build, x, axis, taps), weights), {axis}, false);
}

/// Interpolate divides where TensorFlow multiplies, which picks the same pixels only for a whole factor. Sizes that
/// are computed are taken for such a multiple.
bool is_whole_multiple(Value x, Value sizes) {
  const std::vector<Dim> new_sizes = sizes.info().elements();
  return std::ranges::equal(new_sizes, std::span(x.shape()).subspan(2), [](Dim size, Dim old_size) {
    return !size.known() || (old_size.value_or(0) > 0 && size.value() % old_size.value() == 0);
  });
}

Value interpolate(const LayerBuilder& build, Value x, Value sizes, const Resizing& resizing) {
  const bool is_nearest = resizing.method == Resizing::Method::nearest;
  const char* const centres = is_nearest ? "tf_half_pixel_for_nn" : "half_pixel";
  const char* const unaligned = resizing.half_pixel_centers ? centres : "asymmetric";
  return build(ops::Interpolate, {x, sizes, build.integers(axis_range(2, x.rank()))},
               {{"mode", is_nearest ? "nearest" : "linear_onnx"},
                {"coordinate_transformation_mode", resizing.align_corners ? "align_corners" : unaligned},
                {"nearest_mode", resizing.align_corners ? "round_prefer_ceil" : "floor"}});
}

}  // namespace

Value to_channels_first(const Builder& build, Value x, Channels channels) {
  return channels == Channels::first ? x : build.transpose(x, channels_first_order(x.rank()));
}

Value from_channels_first(const Builder& build, Value x, Channels channels) {
  return channels == Channels::first ? x : build.transpose(x, inverse_permutation(channels_first_order(x.rank())));
}

Ints spatial_axes(Value x, Channels channels) {
  if (x.rank() < 3 || x.rank() > 5) fail("an input of shape {} is no batch of pictures", to_string(x.shape()));
  return channels == Channels::last ? axis_range(1, x.rank() - 1) : axis_range(2, x.rank());
}

Value along_channels(const LayerBuilder& build, Value list, Value x, Channels channels) {
  if (!compatible(list.shape(), {channel_count(x, channels)})) {
    fail("values of shape {} do not fit the channels of {}", to_string(list.shape()), to_string(x.shape()));
  }
  return channels == Channels::last ? list : build.per_channel(list, x.rank());
}

Value filters_first(const Builder& build, Value kernel) {
  if (kernel.rank() < 3) fail("a kernel of shape {} has too few axes", to_string(kernel.shape()));
  Ints order = axis_range(0, kernel.rank() - 2);
  order.insert(order.begin(), {kernel.rank() - 1, kernel.rank() - 2});
  return build.transpose(kernel, order);
}

Value convolve(const LayerBuilder& build, Value x, Value kernel, const Sliding& sliding) {
  const Dim channels = channel_count(x, sliding.channels);
  const Dim per_group = kernel.shape()[normalize_axis(1, kernel.rank())];
  if (compatible(channels, per_group)) return convolve_with(build, ops::Convolution, x, kernel, sliding);
  if (per_group == 0 || channels.value() % per_group.value() != 0) {
    fail("a kernel for {} channels does not fit an input of shape {}", per_group.value(), to_string(x.shape()));
  }
  const Value grouped = build.split_groups(kernel, channels.value() / per_group.value());
  return convolve_with(build, ops::GroupConvolution, x, grouped, sliding);
}

Value convolve_depthwise(const LayerBuilder& build, Value x, Value kernel, const Sliding& sliding) {
  if (kernel.rank() != x.rank()) {
    fail("a kernel of shape {} does not fit an input of shape {}", to_string(kernel.shape()), to_string(x.shape()));
  }
  Ints order = axis_range(0, std::ssize(spatial_axes(x, sliding.channels)));
  order.insert(order.begin(), {x.rank() - 2, x.rank() - 1});
  return convolve_with(build, ops::GroupConvolution, x, build.unsqueeze(build.transpose(kernel, order), {2}), sliding);
}

Value convolve_transposed(const LayerBuilder& build, Value x, Value kernel, Value sizes, const Sliding& sliding) {
  Attributes attributes = window_attributes(sliding);
  Ints crops = sliding.pads_end;
  Ints zeros(crops.size());
  for (std::size_t axis = 0; axis < crops.size(); ++axis) {
    zeros[axis] = std::max<std::int64_t>(-crops[axis], 0);
    crops[axis] += zeros[axis];
  }
  attributes.set("pads_end", crops);
  attributes.set("output_padding", zeros);
  attributes.set("dilations", sliding.dilations);
  // For this op, the IR's "lower" is the mode that crops the odd pixel at the end.
  if (sliding.pads_to_same) attributes.set("auto_pad", "same_lower");
  std::vector<Value> inputs{x, kernel};
  if (sizes) inputs.push_back(build.convert(sizes, i64));
  return slide(build, ops::ConvolutionBackpropData, std::move(inputs), attributes, sliding.channels);
}

Value pool(const LayerBuilder& build, const Op& op, Value x, const Ints& window, const Sliding& sliding) {
  Attributes attributes = window_attributes(sliding);
  attributes.set("kernel", window);
  if (&op == &ops::AvgPool) attributes.set("exclude-pad", true);
  return slide(build, op, {x}, attributes, sliding.channels);
}

Value resize(const LayerBuilder& build, Value x, Value sizes, const Resizing& resizing) {
  using enum Resizing::Method;
  const std::int64_t count = std::ssize(spatial_axes(x, resizing.channels));
  if (!compatible(sizes.shape(), {count})) fail("it needs {} sizes, but has {}", count, to_string(sizes.shape()));
  sizes = build.convert(sizes, i64);
  if (resizing.method != nearest && !is_float(x.type())) x = build.convert(x, f32);
  x = to_channels_first(build, x, resizing.channels);
  if (resizing.method == bilinear || (resizing.method == nearest && is_whole_multiple(x, sizes))) {
    return from_channels_first(build, interpolate(build, x, sizes, resizing), resizing.channels);
  }
  for (std::int64_t axis = 0; axis < count; ++axis) {
    const Value size = build.gather(sizes, build.integer(axis), 0);
    x = (resizing.method == nearest ? pick_nearest : mix_cubic)(build, x, axis + 2, size, resizing);
  }
  return from_channels_first(build, x, resizing.channels);
}

}  // namespace tercet

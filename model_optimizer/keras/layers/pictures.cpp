// Convolutions, pools, and layers that pad, crop and resize.
#include "model_optimizer/keras/layers/pictures.hpp"

#include <algorithm>
#include <utility>

namespace tercet::keras {
namespace {

Ints per_axis(const Config& setting, std::size_t count) {
  Ints list = setting ? setting.integers(count) : Ints(count, 1);
  if (list.size() != count)
    fail("'{}' has {} entries, but the input has {} spatial axes", setting.key(), list.size(), count);
  return list;
}

std::size_t spatial_count(const Call& call) { return spatial_axes(call.input(), call.channels()).size(); }

std::int64_t channel_count(const Call& call, Value x) {
  return known_size(x, call.channels() == Channels::last ? -1 : 1);
}

Values with_bias_and_activation(const Call& call, Value y) {
  if (call["use_bias"].flag(true)) {
    y = call.build.add(
        y, along_channels(call.build, call.weight("bias", {channel_count(call, y)}, y), y, call.channels()));
  }
  return {call.activated(call.build, y)};
}

Values convolution(const Call& call) {
  const Value x = call.real_input();
  const std::size_t count = spatial_count(call);
  const Dim per_group = Dim(channel_count(call, x)) / call["groups"].integer(1);
  const Value kernel =
      call.weight("kernel", kernel_shape(call, count, per_group.value(), call["filters"].integer()), x);
  return with_bias_and_activation(call,
                                  convolve(call.build, x, filters_first(call.build, kernel), sliding_of(call, count)));
}

Value depthwise_part(const Call& call) {
  const Value x = call.real_input();
  const std::size_t count = spatial_count(call);
  const Shape shape = kernel_shape(call, count, channel_count(call, x), call["depth_multiplier"].integer(1));
  return convolve_depthwise(call.build, x, call.weight("depthwise_kernel", shape, x), sliding_of(call, count));
}

Values depthwise_convolution(const Call& call) { return with_bias_and_activation(call, depthwise_part(call)); }

Values separable_convolution(const Call& call) {
  const Value x = depthwise_part(call);
  Shape shape(spatial_count(call), 1);
  shape.insert(shape.end(), {channel_count(call, x), call["filters"].integer()});
  const Value kernel = filters_first(call.build, call.weight("pointwise_kernel", shape, x));
  return with_bias_and_activation(call, convolve(call.build, x, kernel, {call.channels()}));
}

Values transposed_convolution(const Call& call) {
  const Value x = call.real_input();
  const std::size_t count = spatial_count(call);
  const Shape shape = kernel_shape(call, count, call["filters"].integer(), channel_count(call, x));
  Sliding sliding = sliding_of(call, count);
  const bool is_same = std::exchange(sliding.pads_to_same, false);
  for (std::size_t axis = 0; axis < count; ++axis) {
    // How much shorter the result is than the reach of all taps.
    const std::int64_t span = (shape[axis] - 1) * sliding.dilations[axis] + 1;
    std::int64_t excess =
        is_same ? span - sliding.strides[axis] : std::min<std::int64_t>(span - sliding.strides[axis], 0);
    if (call["output_padding"]) excess = (is_same ? span / 2 * 2 : 0) - per_axis(call["output_padding"], count)[axis];
    sliding.pads_begin.push_back(std::max<std::int64_t>(excess, 0) / 2);
    sliding.pads_end.push_back(excess - sliding.pads_begin.back());
  }
  const Value kernel = filters_first(call.build, call.weight("kernel", shape, x));
  return with_bias_and_activation(call, convolve_transposed(call.build, x, kernel, {}, sliding));
}

template <const Op& op>
Values pooling(const Call& call) {
  const std::size_t count = spatial_count(call);
  Sliding sliding = sliding_of(call, count);
  const Ints window = per_axis(call["pool_size"], count);
  if (!call["strides"]) sliding.strides = window;
  return {pool(call.build, op, call.real_input(), window, sliding)};
}

template <const Op& op>
Values global_pooling(const Call& call) {
  const LayerBuilder& build = call.build;
  const Value x = call.real_input();
  const Ints axes = spatial_axes(x, call.channels());
  const bool keeps = call["keepdims"].flag();
  if (&op != &ops::ReduceMean || axes.size() != 1 || !call.mask()) return {build.reduce(op, x, axes, keeps)};
  const Value counts = build.convert(build.unsqueeze(call.mask(), {3 - axes[0]}), x.type());
  return {build.divide(build.reduce(ops::ReduceSum, build.multiply(x, counts), axes, keeps),
                       build.reduce(ops::ReduceSum, counts, axes, keeps))};
}

/// The margins are one number, one for each axis, or a pair for each axis. On one axis, a list is that pair.
Values pad_by(const Call& call, const Config& margins, std::int64_t sign) {
  const Value x = call.input();
  const Ints axes = spatial_axes(x, call.channels());
  Ints before(x.rank()), after(x.rank());
  for (std::size_t index = 0; index < axes.size(); ++index) {
    const Ints pair = per_axis(margins.is_list() && axes.size() > 1 ? margins.item(index) : margins, 2);
    before[axes[index]] = sign * pair[0];
    after[axes[index]] = sign * pair[1];
  }
  if (sign > 0) return {call.build(ops::Pad, {x, call.build.integers(before), call.build.integers(after)})};
  Value y = x;
  for (const std::int64_t axis : axes)
    y = call.build.slice(y, axis, -before[axis], after[axis] == 0 ? INT64_MAX : after[axis]);
  return {y};
}

Values zero_padding(const Call& call) { return pad_by(call, call["padding"], 1); }
Values cropping(const Call& call) { return pad_by(call, call["cropping"], -1); }

Values up_sampling(const Call& call) {
  const Value x = call.real_input();
  const Ints axes = spatial_axes(x, call.channels());
  const Value sizes =
      call.build.multiply(call.build.sizes(x, axes), call.build.integers(per_axis(call["size"], axes.size())));
  return {resized(call, x, sizes, call["interpolation"].text("nearest"))};
}

Value target_sizes(const Call& call) {
  return call.build.integers({call["height"].integer(), call["width"].integer()});
}

Values resizing(const Call& call) {
  return {resized(call, call.real_input(), target_sizes(call), call["interpolation"].text("bilinear"))};
}

/// Keras enlarges a picture that is too small. Here the Reshape refuses it.
Values center_crop(const Call& call) {
  const LayerBuilder& build = call.build;
  const Value x = call.real_input();
  const Ints axes = spatial_axes(x, call.channels());
  const Value sizes = target_sizes(call);
  const Value start = build.apply(ops::Maximum, build.divide(build.subtract(build.sizes(x, axes), sizes), 2.0), 0.0);
  const Value y = build(ops::Slice, {x, start, build.add(start, sizes), build.integers({1, 1}), build.integers(axes)});
  Ints target(x.rank());
  for (const std::size_t index : {0, 1}) target[axes[index]] = to_integers(sizes.known())[index];
  return {build.reshape(y, target)};
}

using enum Masking;

constexpr std::string_view plain_weights = "kernel bias?use_bias";

constexpr LayerEntry entries[] = {
    {"AveragePooling1D AveragePooling2D AveragePooling3D", pooling<ops::AvgPool>},
    {"CenterCrop", center_crop},
    {"Conv1D Conv2D Conv3D", convolution, drops, plain_weights},
    {"Conv1DTranspose Conv2DTranspose Conv3DTranspose", transposed_convolution, drops, plain_weights},
    {"Cropping1D Cropping2D Cropping3D", cropping},
    {"DepthwiseConv1D DepthwiseConv2D", depthwise_convolution, drops, "depthwise_kernel bias?use_bias"},
    {"GlobalAveragePooling1D GlobalAveragePooling2D GlobalAveragePooling3D", global_pooling<ops::ReduceMean>},
    {"GlobalMaxPooling1D GlobalMaxPooling2D GlobalMaxPooling3D", global_pooling<ops::ReduceMax>},
    {"MaxPooling1D MaxPooling2D MaxPooling3D", pooling<ops::MaxPool>},
    {"Resizing", resizing},
    {"SeparableConv1D SeparableConv2D", separable_convolution, drops,
     "depthwise_kernel pointwise_kernel bias?use_bias"},
    {"UpSampling1D UpSampling2D UpSampling3D", up_sampling},
    {"ZeroPadding1D ZeroPadding2D ZeroPadding3D", zero_padding},
};

}  // namespace

Sliding sliding_of(const Call& call, std::size_t count) {
  const std::string padding = call["padding"].text("valid");
  Sliding sliding{call.channels(), per_axis(call["strides"], count), per_axis(call["dilation_rate"], count),
                  padding == "same"};
  if (padding == "causal" && count == 1) {
    sliding.pads_begin = {(per_axis(call["kernel_size"], 1)[0] - 1) * sliding.dilations[0]};
  } else if (padding != "same" && padding != "valid") {
    fail("padding '{}' is not supported", padding);
  }
  return sliding;
}

Shape kernel_shape(const Call& call, std::size_t count, std::int64_t inputs, std::int64_t results) {
  Shape shape = per_axis(call["kernel_size"], count);
  shape.insert(shape.end(), {inputs, results});
  return shape;
}

Value resized(const Call& call, Value x, Value sizes, const std::string& method) {
  using enum Resizing::Method;
  for (const char* option : {"antialias", "preserve_aspect_ratio", "crop_to_aspect_ratio", "pad_to_aspect_ratio"}) {
    if (call.arguments.named[option].value_or(call[option]).flag()) fail("{} is not supported", option);
  }
  if (method != "nearest" && method != "bilinear" && method != "bicubic")
    fail("interpolation '{}' is not supported", method);
  return resize(call.build, x, sizes,
                {.method = method == "nearest"    ? nearest
                           : method == "bilinear" ? bilinear
                                                  : bicubic,
                 .channels = call.channels()});
}

std::span<const LayerEntry> picture_layers() { return entries; }

}  // namespace tercet::keras

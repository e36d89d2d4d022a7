// Convolutions, pools and norms.
#include "model_optimizer/common/image_layers.hpp"
#include "model_optimizer/tensorflow_ops/windows.hpp"
#include "tercet/plugin/composites.hpp"

namespace tercet::tensorflow {
namespace {

Values convolution(const Operation& op) {
  return {convolve(op.build, op.input(0), filters_first(op.build, op.input(1)), sliding_of(op, op.input(0)))};
}

Values depthwise_convolution(const Operation& op) {
  return {convolve_depthwise(op.build, op.input(0), op.input(1), sliding_of(op, op.input(0)))};
}

Values transposed_convolution(const Operation& op) {
  const LayerBuilder& build = op.build;
  const Value x = op.input(2);
  const Ints axes = spatial_axes(x, channels_of(op));
  const Value given = op.list(0);
  const Value sizes = given.shape()[0] == std::ssize(axes) ? given : build.gather(given, build.integers(axes), 0);
  return {convolve_transposed(build, x, filters_first(build, op.input(1)), sizes, sliding_of(op, x))};
}

template <const Op& kind>
Values pooling(const Operation& op) {
  const Value x = op.input(0);
  Sliding sliding = sliding_of(op, x);
  if (op.has_input(2)) sliding.strides = spatial_entries(op, op.constant_integers(2, "the strides"), x);
  const Ints window = op.has_input(1) ? op.constant_integers(1, "the window") : op.integers("ksize");
  return {pool(op.build, kind, x, spatial_entries(op, window, x), sliding)};
}

Values bias_add(const Operation& op) {
  return {op.build.add(op.input(0), along_channels(op.build, op.input(1), op.input(0), channels_of(op)))};
}

/// Over all axes but the channels. Keras 2 writes layer norm that way, with its rows reshaped to [1, rows, length, 1].
Value standardized(const LayerBuilder& build, Value x, double epsilon) {
  const PartialShape& shape = x.shape();
  if (x.node->is(ops::Reshape) && x.rank() == 4 && shape[0] == 1 && shape[3] == 1) {
    const Value rows = x.node->inputs[0];
    if (rows.rank() > 0 && rows.shape().back() == shape[2]) {
      return build(ops::Reshape, {standardize(build, rows, {-1}, epsilon), x.node->inputs[1]}, x.node->attributes);
    }
  }
  Ints axes = spatial_axes(x, Channels::first);
  axes.insert(axes.begin(), 0);
  return standardize(build, x, axes, epsilon);
}

/// In training mode the statistics are the batch's own.
Values fused_batch_norm(const Operation& op) {
  const LayerBuilder& build = op.build;
  const Channels channels = channels_of(op);
  const double epsilon = op.real("epsilon", 1e-4);
  const Value x = to_channels_first(build, op.input(0), channels);
  if (!op.flag("is_training", true)) {
    const Value y = batch_norm(build, x, op.input(1), op.input(2), op.input(3), op.input(4), epsilon);
    return {from_channels_first(build, y, channels)};
  }
  const Value normal = standardized(build, x, epsilon);
  const auto per_channel = [&](std::size_t index) {
    // Layer norm fills these with ones and zeros, for as many channels as it has rows.
    const Node& list = *op.input(index).node;
    const bool is_uniform = list.is(ops::Broadcast) && list.inputs[0].rank() == 0;
    return build.convert(is_uniform ? list.inputs[0] : build.per_channel(op.input(index), x.rank()), x.type());
  };
  return {from_channels_first(build, build.add(build.multiply(normal, per_channel(1)), per_channel(2)), channels)};
}

Values global_batch_norm(const Operation& op) {
  const LayerBuilder& build = op.build;
  const Value scale = op.flag("scale_after_normalization") ? op.input(4) : call(build, "OnesLike", {op.input(3)});
  const Value x = to_channels_first(build, op.input(0), Channels::last);
  const Value y = batch_norm(build, x, scale, op.input(3), op.input(1), op.input(2), op.real("variance_epsilon"));
  return {from_channels_first(build, y, Channels::last)};
}

/// TensorFlow's alpha weighs the sum, and the IR's the mean.
Values local_response(const Operation& op) {
  const LayerBuilder& build = op.build;
  const std::int64_t size = (Dim(op.integer("depth_radius", 5)) * 2 + 1).value();
  const Value y =
      local_response_norm(build, to_channels_first(build, op.input(0), Channels::last), size,
                          op.real("alpha", 1) * static_cast<double>(size), op.real("beta", 0.5), op.real("bias", 1));
  return {from_channels_first(build, y, Channels::last)};
}

constexpr OpEntry entries[] = {
    {"AvgPool AvgPool3D", pooling<ops::AvgPool>},
    {"BatchNormWithGlobalNormalization", global_batch_norm},
    {"BiasAdd BiasAddV1", bias_add},
    {"Conv2D Conv3D", convolution},
    {"Conv2DBackpropInput Conv3DBackpropInputV2", transposed_convolution},
    {"DepthwiseConv2dNative", depthwise_convolution},
    {"FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", fused_batch_norm},
    {"LRN", local_response},
    {"MaxPool MaxPoolV2 MaxPool3D", pooling<ops::MaxPool>},
};

}  // namespace

Channels channels_of(const Operation& op) {
  const std::string format = op.text("data_format", "NHWC");
  if (format == "NHWC" || format == "NDHWC") return Channels::last;
  if (format == "NCHW" || format == "NCDHW") return Channels::first;
  fail("data_format '{}' is not supported", format);
}

Ints spatial_entries(const Operation& op, const Ints& list, Value x, std::int64_t neutral) {
  if (list.empty()) return {};
  const Channels channels = channels_of(op);
  if (std::ssize(list) != x.rank()) fail("{} does not fit an input of shape {}", to_string(list), to_string(x.shape()));
  Ints spatial = permuted(list, spatial_axes(x, channels));
  if (list[0] != neutral || (channels == Channels::last ? list.back() : list[1]) != neutral) {
    fail("a window that moves over the batch or the channels, as {} does, is not supported", to_string(list));
  }
  return spatial;
}

Sliding sliding_of(const Operation& op, Value x) {
  const std::string padding = op.text("padding");
  Sliding sliding{.channels = channels_of(op),
                  .strides = spatial_entries(op, op.integers("strides"), x),
                  .dilations = spatial_entries(op, op.integers("dilations"), x),
                  .pads_to_same = padding == "SAME"};
  if (padding == "SAME" || padding == "VALID") return sliding;
  if (padding != "EXPLICIT") fail("padding '{}' is not supported", padding);
  Ints sides[2];
  const Ints pads = op.integers("explicit_paddings");
  for (std::size_t index = 0; index < pads.size(); ++index) sides[index % 2].push_back(pads[index]);
  sliding.pads_begin = spatial_entries(op, sides[0], x, 0);
  sliding.pads_end = spatial_entries(op, sides[1], x, 0);
  return sliding;
}

std::span<const OpEntry> network_ops() { return entries; }

}  // namespace tercet::tensorflow

#pragma once

#include "tercet/plugin/layer_builder.hpp"

// Layers on pictures whose channels come last, with TensorFlow's rules for padding and sampling. Each stands between
// two Transposes, which the passes cancel against those of its neighbours.
namespace tercet {

/// Where the channels are: on the last axis, or on axis 1.
enum class Channels : std::uint8_t { last, first };

Value to_channels_first(const Builder& build, Value x, Channels channels);
Value from_channels_first(const Builder& build, Value x, Channels channels);
/// Throws unless `x` has a batch, 1 to 3 spatial axes and channels.
Ints spatial_axes(Value x, Channels channels);
/// A list shaped to broadcast along the channels of `x`. Throws if their numbers differ.
Value along_channels(const LayerBuilder& build, Value list, Value x, Channels channels);

/// How a window moves. Each list has one entry for each spatial axis, or is empty.
struct Sliding {
  Channels channels = Channels::last;
  Ints strides{};
  Ints dilations{};
  /// Pads so that each stride gives one result, with the odd pixel at the end. Otherwise the pads below hold.
  bool pads_to_same = false;
  /// In a transposed convolution these crop, and a negative one at the end adds zeros.
  Ints pads_begin{};
  Ints pads_end{};
};

/// Turns [spatial..., a, b] into [b, a, spatial...], the order that the functions below take.
Value filters_first(const Builder& build, Value kernel);

/// `kernel` is [out, in / groups, spatial...].
Value convolve(const LayerBuilder& build, Value x, Value kernel, const Sliding& sliding);
/// `kernel` is [spatial..., in, multiplier].
Value convolve_depthwise(const LayerBuilder& build, Value x, Value kernel, const Sliding& sliding);
/// `kernel` is [in, out, spatial...]. `sizes`, the spatial sizes of the result, may be null with explicit pads.
Value convolve_transposed(const LayerBuilder& build, Value x, Value kernel, Value sizes, const Sliding& sliding);
/// MaxPool or AvgPool. Pads count for nothing.
Value pool(const LayerBuilder& build, const Op& op, Value x, const Ints& window, const Sliding& sliding);

struct Resizing {
  enum class Method : std::uint8_t { nearest, bilinear, bicubic };
  Method method = Method::bilinear;
  bool align_corners = false;
  bool half_pixel_centers = true;
  Channels channels = Channels::last;
};

/// `sizes` are the new spatial sizes. Methods that mix pixels turn integers into f32.
Value resize(const LayerBuilder& build, Value x, Value sizes, const Resizing& resizing);

}  // namespace tercet

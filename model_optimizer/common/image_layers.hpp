#pragma once

#include "tercet/plugin/layer_builder.hpp"

// Layers on [batch, channels, spatial axes...] that several formats have. A null bias is none.
namespace tercet {

Value add_bias(const LayerBuilder& build, Value x, Value bias);
/// The weights are [out, in / groups, kernel...]. `window` holds the op's attributes.
Value convolve(const LayerBuilder& build, Value x, Value weights, std::int64_t groups, const Attributes& window);
/// The weights are [in, out / groups, kernel...].
Value convolve_transposed(const LayerBuilder& build, Value x, Value weights, std::int64_t groups,
                          const Attributes& window);
/// x times the transposed weights [out, in], plus the bias.
Value fully_connected(const LayerBuilder& build, Value x, Value weights, Value bias);

/// The size of an axis on which the shape of weights depends. Throws if it is unknown.
std::int64_t known_size(Value x, std::int64_t axis);
/// The product of such sizes from `axis` on.
std::int64_t known_volume(Value x, std::int64_t axis);
/// The channels of `x` in each of `groups`. Throws unless they divide.
std::int64_t channels_per_group(Value x, std::int64_t groups);

/// A convolution in two dimensions with other weights at each place.
struct LocalWindow {
  Ints kernel, strides, pads;

  /// The height and width of the result.
  Shape output_size(Value x) const;
  /// The weights are [places, out, in * kernel], and the bias is [out, places].
  Value apply(const LayerBuilder& build, Value x, Value weights, Value bias) const;
};

Value leaky_relu(const LayerBuilder& build, Value x, double slope);
Value clamp_between(const LayerBuilder& build, Value x, double low, double high);
/// Softmax over all axes from `axis` on together.
Value softmax_from(const LayerBuilder& build, Value x, std::int64_t axis);
/// `op` is ReduceMean or another reduction. The spatial axes stay, with size 1.
Value pool_globally(const LayerBuilder& build, const Op& op, Value x);
Value pad_with(const LayerBuilder& build, Value x, const Ints& before, const Ints& after, double value);
/// x[start:stop:step] along one axis, as in Python.
Value stride_over(const LayerBuilder& build, Value x, std::int64_t axis, std::int64_t start, std::int64_t stop,
                  std::int64_t step);
/// The part of `x` at `offsets` that has `sizes` along `axes`. Throws if it is known to reach outside.
Value crop(const LayerBuilder& build, Value x, const Ints& axes, Value offsets, Value sizes);

/// Each pixel becomes a square of `factor` by `factor`.
Value repeat_pixels(const LayerBuilder& build, Value x, std::int64_t factor);
Value resize_bilinear(const LayerBuilder& build, Value x, Value size, bool aligns_corners);

Value real_list(const LayerBuilder& build, const Reals& numbers);

}  // namespace tercet

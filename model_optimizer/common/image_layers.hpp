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

/// `op` is ReduceMean or another reduction. The spatial axes stay, with size 1.
Value pool_globally(const LayerBuilder& build, const Op& op, Value x);
/// x / (bias + alpha * the mean square of `size` neighbouring channels) ^ beta
Value local_response_norm(const LayerBuilder& build, Value x, std::int64_t size, double alpha, double beta,
                          double bias);

/// Each pixel becomes a square of `factor` by `factor`.
Value repeat_pixels(const LayerBuilder& build, Value x, std::int64_t factor);
Value resize_bilinear(const LayerBuilder& build, Value x, Value size, bool aligns_corners);

}  // namespace tercet

#include "model_optimizer/common/image_layers.hpp"

#include "model_optimizer/common/along_axes.hpp"
#include "model_optimizer/common/elementwise.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet {
namespace {

constexpr std::int64_t max_local_taps = 4096;

void require_picture(Value x) {
  if (x.rank() != 4) fail("the input must have 4 axes, but has shape {}", to_string(x.shape()));
}

}  // namespace

Value add_bias(const LayerBuilder& build, Value x, Value bias) {
  if (!bias) return x;
  if (x.rank() < 2 || !compatible(bias.shape(), {x.shape()[1]})) {
    fail("a bias of shape {} does not fit an output of shape {}", to_string(bias.shape()), to_string(x.shape()));
  }
  return build.add(x, build.per_channel(bias, x.rank()));
}

Value convolve(const LayerBuilder& build, Value x, Value weights, std::int64_t groups, const Attributes& window) {
  if (groups == 1) return build(ops::Convolution, {x, weights}, window);
  return build(ops::GroupConvolution, {x, build.split_groups(weights, groups)}, window);
}

Value convolve_transposed(const LayerBuilder& build, Value x, Value weights, std::int64_t groups,
                          const Attributes& window) {
  if (groups == 1) return build(ops::ConvolutionBackpropData, {x, weights}, window);
  return build(ops::GroupConvolutionBackpropData, {x, build.split_groups(weights, groups)}, window);
}

Value fully_connected(const LayerBuilder& build, Value x, Value weights, Value bias) {
  const Value product = build(ops::MatMul, {x, weights}, {{"transpose_b", true}});
  return bias ? build.add(product, bias) : product;
}

std::int64_t channels_per_group(Value x, std::int64_t groups) {
  const std::int64_t channels = known_size(x, 1);
  if (groups < 1 || channels % groups != 0)
    fail("its input's {} channels do not divide into {} groups", channels, groups);
  return channels / groups;
}

Shape LocalWindow::output_size(Value x) const {
  require_picture(x);
  if (kernel[0] * kernel[1] > max_local_taps) fail("its kernel is past the limit of {} places", max_local_taps);
  Shape size;
  for (const int axis : {0, 1}) {
    const std::int64_t room = known_size(x, axis + 2) + 2 * pads[axis] - kernel[axis];
    if (room < 0) fail("its kernel does not fit in an input of shape {}", to_string(x.shape()));
    size.push_back(room / strides[axis] + 1);
  }
  return size;
}

Value LocalWindow::apply(const LayerBuilder& build, Value x, Value weights, Value bias) const {
  const Shape size = output_size(x);
  const Ints margins{0, 0, pads[0], pads[1]};
  const Value padded = pad_with(build, x, margins, margins, 0);
  const auto tap = [&](Value from, int axis, std::int64_t start) {
    return stride_over(build, from, axis + 2, start, start + (size[axis] - 1) * strides[axis] + 1, strides[axis]);
  };
  std::vector<Value> taps;
  for (std::int64_t row = 0; row < kernel[0]; ++row) {
    const Value rows = tap(padded, 0, row);
    for (std::int64_t column = 0; column < kernel[1]; ++column)
      taps.push_back(build.unsqueeze(tap(rows, 1, column), {2}));
  }
  const std::int64_t places = size[0] * size[1];
  const Value patches = build.reshape(build.concat(taps, 2), {0, known_size(weights, 2), places});
  Value sums = build.transpose(fully_connected(build, build.transpose(patches, {2, 0, 1}), weights, {}), {1, 2, 0});
  if (bias) sums = build.add(sums, bias);
  return build.reshape(sums, {0, 0, size[0], size[1]});
}

Value pool_globally(const LayerBuilder& build, const Op& op, Value x) {
  return build.reduce(op, x, axis_range(2, x.rank()), true);
}

Value local_response_norm(const LayerBuilder& build, Value x, std::int64_t size, double alpha, double beta,
                          double bias) {
  // An even window leans to one side in the frameworks, and in the IR it does not.
  if (size % 2 == 0) fail("an even size, {}, is not supported", size);
  return build(ops::LRN, {x, build.integers({1})}, {{"alpha", alpha}, {"beta", beta}, {"bias", bias}, {"size", size}});
}

Value repeat_pixels(const LayerBuilder& build, Value x, std::int64_t factor) {
  require_picture(x);
  const auto scale = static_cast<double>(factor);
  return build(ops::Interpolate, {x, real_list(build, {scale, scale}), build.integers({2, 3})},
               {{"mode", "nearest"}, {"shape_calculation_mode", "scales"}, {"nearest_mode", "round_prefer_floor"}});
}

Value resize_bilinear(const LayerBuilder& build, Value x, Value size, bool aligns_corners) {
  require_picture(x);
  return build(
      ops::Interpolate, {x, size, build.integers({2, 3})},
      {{"mode", "linear_onnx"}, {"coordinate_transformation_mode", aligns_corners ? "align_corners" : "half_pixel"}});
}

}  // namespace tercet

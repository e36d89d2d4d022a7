#include <algorithm>

#include "model_optimizer/common/elementwise.hpp"
#include "model_optimizer/onnx/operators.hpp"

namespace tercet::onnx {
namespace {

/// A Resize or an Upsample of any opset.
struct Resize {
  std::string mode;
  std::string coordinates;
  std::string rounding;
  double cubic_a = 0;
  bool antialias = false;
  bool exclude_outside = false;
  std::string aspect_policy;
  Ints axes;
  /// One of the two is null. The other has an entry for each of `axes`.
  Value scales, sizes;
  /// Only for tf_crop_and_resize: where each of `axes` starts and then where each ends, from 0 to 1.
  Value region{};
  double outside = 0;
};

/// Exporters fill the place of an input that they do not use with an empty tensor.
Value filled_input(const Layer& layer, std::size_t index) {
  const Value value = layer.optional_input(index);
  return value && element_count(value.shape()) != 0 ? value : Value{};
}

void drop_unscaled_axes(const Layer& layer, Resize& resize) {
  if (!layer.fixed(resize.scales)) return;
  const Reals scales = to_reals(resize.scales.known());
  Ints kept = axis_range(0, std::ssize(scales));
  std::erase_if(kept, [&](std::int64_t index) { return scales[index] == 1; });
  resize.axes = permuted(resize.axes, kept);
  resize.scales = layer.build.gather(resize.scales, layer.build.integers(kept), 0);
}

Resize read_resize(const Layer& layer) {
  const bool is_old = layer.opset < 11 || layer.node.op == "Upsample";
  const std::int64_t rank = layer.input(0).rank();
  Resize resize{.mode = layer.text("mode", "nearest"),
                .coordinates = layer.text("coordinate_transformation_mode", is_old ? "asymmetric" : "half_pixel"),
                .rounding = layer.text("nearest_mode", is_old ? "simple" : "round_prefer_floor"),
                .cubic_a = layer.real("cubic_coeff_a", -0.75),
                .antialias = layer.flag("antialias"),
                .exclude_outside = layer.flag("exclude_outside"),
                .aspect_policy = layer.text("keep_aspect_ratio_policy", "stretch"),
                .axes = normalize_axes(layer.integers("axes", axis_range(0, rank)), rank)};
  if (resize.mode == "bilinear") resize.mode = "linear";
  resize.scales =
      layer.has("scales") ? layer.build.constant(layer.reals("scales")) : filled_input(layer, is_old ? 1 : 2);
  resize.sizes = filled_input(layer, 3);
  if (!resize.scales == !resize.sizes) fail("it needs either scales or sizes");
  const PartialShape& given = (resize.scales ? resize.scales : resize.sizes).shape();
  if (!compatible(given, {std::ssize(resize.axes)}))
    fail("it needs one scale or size for each of {} axes", resize.axes.size());
  if (resize.coordinates == "tf_crop_and_resize") {
    // ONNX's text and its reference give a region's scales different meanings.
    if (resize.scales) fail("tf_crop_and_resize needs sizes, not scales");
    resize.region = layer.build.convert(layer.input(1), f32);
    resize.outside = layer.real("extrapolation_value", 0);
  }
  drop_unscaled_axes(layer, resize);
  return resize;
}

bool fits_interpolate(const Resize& resize) {
  if (resize.region || resize.coordinates == "half_pixel_symmetric" ||
      (resize.sizes && resize.aspect_policy != "stretch"))
    return false;
  return resize.mode == "nearest" || (!resize.antialias && (resize.mode == "linear" || !resize.exclude_outside));
}

Value interpolate(const LayerBuilder& build, const Resize& resize, Value x) {
  return build(ops::Interpolate, {x, resize.scales ? resize.scales : resize.sizes, build.integers(resize.axes)},
               {{"mode", resize.mode == "linear" ? "linear_onnx" : resize.mode},
                {"shape_calculation_mode", resize.scales ? "scales" : "sizes"},
                {"coordinate_transformation_mode", resize.coordinates},
                {"nearest_mode", resize.rounding},
                {"cube_coeff", resize.cubic_a}});
}

// What Interpolate cannot say is built from Gather and sums. Indices and weights follow from the sizes alone, so they
// fold to constants.

/// Where on the input's axis each output lies. The other operands are f32 scalars.
Value source_coordinates(const LayerBuilder& build, const std::string& mode, Value input, Value output, Value scale) {
  const Value index = build.convert(build.count_to(build.convert(output, i64)), f32);
  if (mode == "asymmetric") return build.divide(index, scale);
  if (mode == "align_corners") {
    const Value gaps = build.apply(ops::Maximum, build.subtract(output, 1.0), 1.0);
    return build.divide(build.multiply(index, build.subtract(input, 1.0)), gaps);
  }
  const Value centre = build.divide(build.add(index, 0.5), scale);
  if (mode == "tf_half_pixel_for_nn") return centre;
  const Value place = build.subtract(centre, 0.5);
  if (mode == "pytorch_half_pixel") return build.select(build.apply(ops::Greater, output, 1.0), place, 0.0);
  if (mode == "half_pixel") return place;
  return build.add(place, build.scale(build.subtract(input, build.divide(output, scale)), 0.5));
}

/// Likewise, for the region's part of the axis that is number `place` in `resize.axes`.
Value cropped_coordinates(const LayerBuilder& build, const Resize& resize, std::int64_t place, Value input,
                          Value output) {
  const auto bound = [&](std::int64_t index) {
    return build.multiply(build.gather(resize.region, build.integer(index), 0), build.subtract(input, 1.0));
  };
  const Value start = bound(place);
  const Value length = build.subtract(bound(place + std::ssize(resize.axes)), start);
  const Value is_single = build.apply(ops::Equal, output, 1.0);
  const Value index = build.select(is_single, 1.0, build.convert(build.count_to(build.convert(output, i64)), f32));
  return build.add(
      build.divide(build.multiply(index, length), build.select(is_single, 2.0, build.subtract(output, 1.0))), start);
}

Value round_coordinates(const LayerBuilder& build, const std::string& rounding, Value places) {
  if (rounding == "round_prefer_floor") return build(ops::Ceiling, {build.subtract(places, 0.5)});
  if (rounding == "round_prefer_ceil") return build(ops::Floor, {build.add(places, 0.5)});
  return build(rounding == "ceil" ? ops::Ceiling : ops::Floor, {places});
}

/// The triangle, or Keys's cubic, at distances of 0 or more.
Value filter_weights(const LayerBuilder& build, const Resize& resize, Value distance) {
  if (resize.mode == "linear") return build.apply(ops::Maximum, build.subtract(1.0, distance), 0.0);
  return build.select(build.apply(ops::Less, distance, 2.0), cubic_weights(build, distance, resize.cubic_a), 0.0);
}

Value resample_axis(const LayerBuilder& build, const Resize& resize, Value x, std::int64_t axis, Value places,
                    Value scale) {
  const Value input = build.convert(build.size(x, axis), f32);
  const auto inside = [&](Value sources) { return build.clamp(sources, 0.0, build.subtract(input, 1.0)); };
  if (resize.mode == "nearest") {
    return build.gather(x, build.convert(inside(round_coordinates(build, resize.rounding, places)), i64), axis);
  }
  if (!is_float(x.type())) fail("these options are not supported on {}", to_string(x.type()));

  // Antialiasing widens the filter by as much as the image shrinks. An axis that keeps its size needs one tap.
  const Value narrowing = resize.antialias ? build.apply(ops::Minimum, scale, 1.0) : build.scalar(f32, 1);
  const Value reach = build(ops::Ceiling, {build.divide(resize.mode == "linear" ? 1.0 : 2.0, narrowing)});
  Value tap_count = build.scale(reach, 2);
  if (!resize.region) tap_count = build.select(build.apply(ops::Equal, scale, 1.0), 1.0, tap_count);
  const Value taps = build.subtract(build.convert(build.count_to(build.convert(tap_count, i64)), f32),
                                    build(ops::Floor, {build.scale(build.subtract(tap_count, 1.0), 0.5)}));
  const Value centres = build.unsqueeze(places, {1});
  const Value sources = build.add(build(ops::Floor, {centres}), taps);
  const Value distances = build.multiply(build(ops::Abs, {build.subtract(sources, centres)}), narrowing);
  const Value clamped = inside(sources);
  Value weights = filter_weights(build, resize, distances);
  if (resize.exclude_outside) weights = build.select(build(ops::Equal, {sources, clamped}), weights, 0.0);
  weights = build.divide(weights, build.reduce(ops::ReduceSum, weights, {1}, true));

  const Value terms =
      build.multiply(build.gather(x, build.convert(clamped, i64), axis),
                     build.unsqueeze(build.convert(weights, x.type()), axis_range(2, x.rank() - axis + 1)));
  return build.reduce(ops::ReduceSum, terms, {axis + 1}, false);
}

Value resample(const LayerBuilder& build, const Resize& resize, Value x) {
  const bool keeps_aspect = resize.sizes && resize.aspect_policy != "stretch";
  Value common_scale;
  if (keeps_aspect) {
    const Value ratios =
        build.divide(build.convert(resize.sizes, f32), build.convert(build.sizes(x, resize.axes), f32));
    common_scale =
        build.reduce(resize.aspect_policy == "not_larger" ? ops::ReduceMin : ops::ReduceMax, ratios, {0}, false);
  }
  Value result = build.widen(x);
  for (std::int64_t index = 0; index < std::ssize(resize.axes); ++index) {
    const Value input = build.convert(build.size(x, resize.axes[index]), f32);
    const Value given =
        build.convert(build.gather(resize.scales ? resize.scales : resize.sizes, build.integer(index), 0), f32);
    const Value scale = resize.scales ? given : keeps_aspect ? common_scale : build.divide(given, input);
    Value output = given;
    if (resize.scales || keeps_aspect) {
      output = build(ops::Floor, {build.add(build.multiply(input, scale), keeps_aspect ? 0.5 : 0.0)});
    }
    const std::int64_t axis = resize.axes[index];
    const Value places = resize.region ? cropped_coordinates(build, resize, index, input, output)
                                       : source_coordinates(build, resize.coordinates, input, output, scale);
    result = resample_axis(build, resize, result, axis, places, scale);
    if (!resize.region) continue;
    const Value is_inside = build(ops::Equal, {places, build.clamp(places, 0.0, build.subtract(input, 1.0))});
    result = build.select(build.unsqueeze(is_inside, axis_range(1, x.rank() - axis)), result, resize.outside);
  }
  return build.convert(result, x.type());
}

Outputs translate_resize(const Layer& layer) {
  const Resize resize = read_resize(layer);
  const Value x = layer.input(0);
  if (resize.axes.empty()) return {x};
  return {fits_interpolate(resize) ? interpolate(layer.build, resize, x) : resample(layer.build, resize, x)};
}

constexpr Operator operators[] = {
    {"Resize", translate_resize, 4,
     "antialias axes cubic_coeff_a exclude_outside extrapolation_value mode=nearest|linear|cubic "
     "keep_aspect_ratio_policy=stretch|not_larger|not_smaller "
     "nearest_mode=round_prefer_floor|round_prefer_ceil|floor|ceil "
     "coordinate_transformation_mode=half_pixel|half_pixel_symmetric|pytorch_half_pixel|align_corners|asymmetric|"
     "tf_half_pixel_for_nn|tf_crop_and_resize"},
    {"Upsample", translate_resize, 2, "mode=nearest|linear|bilinear scales"},
};

}  // namespace

Operators resize_operators() { return operators; }

}  // namespace tercet::onnx

// Operators that read an image at given points or boxes, or choose among boxes.
#include <limits>

#include "model_optimizer/onnx/operators.hpp"

namespace tercet::onnx {
namespace {

/// A grid's coordinates, from -1 to 1, as places on an axis of `size`, with the padding mode applied.
Value sample_places(const Layer& layer, Value coordinates, Value size) {
  const LayerBuilder& build = layer.build;
  // What lies between the corners starts at `first`, and is `span` long.
  const double first = layer.flag("align_corners") ? 0 : -0.5;
  const Value last_pixel = build.subtract(size, 1.0);
  const Value span = layer.flag("align_corners") ? last_pixel : size;
  Value offset = build.multiply(build.scale(build.add(coordinates, 1.0), 0.5), span);
  const std::string padding = layer.text("padding_mode", "zeros");
  if (padding == "reflection") {
    const Value period = build.apply(ops::Maximum, build.scale(span, 2), 1.0);
    offset = build.subtract(span, build(ops::Abs, {build.subtract(build.apply(ops::FloorMod, offset, period), span)}));
  }
  const Value places = build.add(offset, first);
  return padding == "zeros" ? places : build.clamp(places, 0.0, last_pixel);
}

/// On other than two spatial axes: gathers the corners of each point's cell, and weighs them.
Value sample_by_corners(const Layer& layer, bool nearest) {
  const LayerBuilder& build = layer.build;
  const Value x = build.widen(layer.input(0));
  const Value grid = layer.input(1);
  const std::int64_t count = x.rank() - 2;
  if (!is_float(x.type()) || count < 1 || count > 3 || grid.rank() != x.rank() ||
      !compatible(grid.shape().back(), count)) {
    fail("a grid {} on {} {} is not supported", to_string(grid.shape()), to_string(x.type()), to_string(x.shape()));
  }
  // Both become [batch, 1, points, corners].
  Value indices = build.integers({0});
  Value weights = build.scalar(x.type(), 1);
  const Value points = build.reshape(build.convert(grid, x.type()), {0, 1, -1, count});
  for (std::int64_t axis = 0; axis < count; ++axis) {
    const Value size = build.convert(build.size(x, axis + 2), x.type());
    const Value places = sample_places(layer, build.slice(points, 3, count - 1 - axis, count - axis), size);
    Ints sides = axis_range(0, 1 << count);
    for (std::int64_t& corner : sides) corner = (corner >> axis) % 2;
    const Value sources = nearest
                              ? build(ops::Round, {places}, {{"mode", "half_to_even"}})
                              : build.add(build(ops::Floor, {places}), build.convert(build.integers(sides), x.type()));
    const Value inside = build.clamp(sources, 0.0, build.subtract(size, 1.0));
    if (!nearest)
      weights = build.multiply(weights, build.subtract(1.0, build(ops::Abs, {build.subtract(places, sources)})));
    weights = build.select(build(ops::Equal, {inside, sources}), weights, 0.0);
    indices = build.add(build.multiply(indices, build.size(x, axis + 2)), build.convert(inside, i64));
  }
  const Value corners = build(
      ops::Gather, {build.reshape(x, {0, 0, -1}), build.squeeze(indices, {1}), build.integer(2)}, {{"batch_dims", 1}});
  const Value sums = build.reduce(ops::ReduceSum, build.multiply(corners, weights), {3}, false);
  const Value shape = build.concat({build.sizes(x, {0, 1}), build.sizes(grid, axis_range(1, count + 1))}, 0);
  return build.convert(build.reshape_to(sums, shape), layer.input(0).type());
}

Outputs grid_sample(const Layer& layer) {
  const std::string mode = layer.text("mode", "linear");
  if (layer.input(0).rank() != 4 && !mode.ends_with("cubic")) return {sample_by_corners(layer, mode == "nearest")};
  return {layer.build(ops::GridSample, layer.inputs(),
                      {{"align_corners", layer.flag("align_corners")},
                       {"mode", mode == "linear" || mode == "cubic" ? "bi" + mode : mode},
                       {"padding_mode", layer.text("padding_mode", "zeros")}})};
}

/// The centres of `count` pixels, from -1 to 1.
Value pixel_centres(const Layer& layer, Value count, ElementType type) {
  const LayerBuilder& build = layer.build;
  const Value twice = build.scale(build.convert(build.count_to(count), type), 2);
  const Value length = build.convert(count, type);
  if (!layer.flag("align_corners")) return build.subtract(build.divide(build.add(twice, 1.0), length), 1.0);
  return build.subtract(build.divide(twice, build.apply(ops::Maximum, build.subtract(length, 1.0), 1.0)), 1.0);
}

Outputs affine_grid(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  const Value theta = build.widen(layer.input(0));
  const Value size = layer.list("size", 1);
  const std::int64_t spatial_rank = std::ssize(size.info().elements()) - 2;
  if (!compatible(theta.shape(), {Dim(), spatial_rank, spatial_rank + 1}) || spatial_rank < 2 || spatial_rank > 3) {
    fail("matrices of shape {} do not fit {} spatial axes", to_string(theta.shape()), spatial_rank);
  }
  // Each column of the matrices scales one coordinate, the last axis's first. The last column shifts.
  const auto column = [&](std::int64_t index) {
    return build.unsqueeze(build.gather(theta, build.integer(index), 2), axis_range(1, spatial_rank + 1));
  };
  Value grid = column(spatial_rank);
  for (std::int64_t index = 0; index < spatial_rank; ++index) {
    const Value centres = pixel_centres(layer, build.gather(size, build.integer(-1 - index), 0), theta.type());
    grid = build.add(grid, build.multiply(column(index), build.unsqueeze(centres, axis_range(1, index + 2))));
  }
  return {build.convert(grid, layer.input(0).type())};
}

/// Averages only: ONNX's "max" takes the largest weighted corner, and the IR's the largest sample.
Outputs roi_align(const Layer& layer) {
  const std::string mode = layer.text("coordinate_transformation_mode", layer.opset < 16 ? "" : "half_pixel");
  return {layer.build(ops::ROIAlign, layer.inputs(),
                      {{"pooled_h", layer.integer("output_height", 1)},
                       {"pooled_w", layer.integer("output_width", 1)},
                       {"sampling_ratio", layer.integer("sampling_ratio", 0)},
                       {"spatial_scale", layer.real("spatial_scale", 1)},
                       {"mode", "avg"},
                       {"aligned_mode", mode == "half_pixel" ? "half_pixel_for_nn" : "asymmetric"}})};
}

Outputs non_max_suppression(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  const auto setting = [&](std::size_t index, ElementType type, double fallback) {
    return layer.optional_input(index) ? build.as_scalar(layer.input(index)) : build.scalar(type, fallback);
  };
  return {build(ops::NonMaxSuppression,
                {layer.input(0), layer.input(1), setting(2, i64, 0), setting(3, f32, 0),
                 setting(4, f32, std::numeric_limits<float>::lowest())},
                {{"box_encoding", layer.flag("center_point_box") ? "center" : "corner"},
                 {"sort_result_descending", false},
                 {"output_type", i64}})};
}

constexpr Operator operators[] = {
    {"GridSample", grid_sample, 2,
     "align_corners mode=nearest|linear|bilinear|cubic|bicubic padding_mode=zeros|border|reflection"},
    {"AffineGrid", affine_grid, 2, "align_corners"},
    {"RoiAlign", roi_align, 3,
     "coordinate_transformation_mode=half_pixel|output_half_pixel mode=avg output_height output_width "
     "sampling_ratio spatial_scale"},
    {"NonMaxSuppression", non_max_suppression, 5, "center_point_box=0|1"},
};

}  // namespace

Operators sampling_operators() { return operators; }

}  // namespace tercet::onnx

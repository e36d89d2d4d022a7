// Ops that resample pictures, and choose among boxes.
#include <limits>

#include "model_optimizer/tensorflow_ops/windows.hpp"

namespace tercet::tensorflow {
namespace {

template <Resizing::Method method>
Values resize_by(const Operation& op) {
  const Value x = op.input(0);
  return {resize(op.build, method == Resizing::Method::nearest ? x : op.build.convert(x, f32), op.list(1),
                 {method, op.flag("align_corners"), op.flag("half_pixel_centers")})};
}

/// [boxes, samples]: where the samples lie along axis 1 or 2 of the pictures, in pixels.
Value crop_positions(const Operation& op, std::int64_t axis, Value last_pixel) {
  const LayerBuilder& build = op.build;
  const Value start = build.slice(op.input(1), 1, axis - 1, axis);
  const Value stop = build.slice(op.input(1), 1, axis + 1, axis + 2);
  const Value count = build.gather(op.list(3), build.integer(axis - 1), 0);
  const Value gaps = build.convert(build.subtract(count, 1.0), f32);
  // A single sample lies in the middle.
  const Value places = build.select(build.apply(ops::Equal, gaps, 0.0), 0.5, build.convert(build.count_to(count), f32));
  const Value step =
      build.divide(build.multiply(build.subtract(stop, start), last_pixel), build.apply(ops::Maximum, gaps, 1.0));
  return build.add(build.multiply(start, last_pixel), build.multiply(places, step));
}

/// One GridSample reads all boxes from the pictures, which are stacked into a tall one.
Values crop_and_resize(const Operation& op) {
  const LayerBuilder& build = op.build;
  const Value x = build.convert(op.input(0), f32);
  const std::string method = op.text("method", "bilinear");
  if (x.rank() != 4 || op.input(1).rank() != 2) fail("it needs a batch of pictures and a matrix of boxes");
  const Value tall =
      build.reshape_to(x, build.concat({build.integers({1}), build.volume(x, {0, 1}), build.sizes(x, {2, 3})}, 0));
  const auto last_pixel = [&](Value of, std::int64_t axis) {
    return build.convert(build.subtract(build.size(of, axis), 1.0), f32);
  };
  const Value points = build.concat({build.sizes(op.input(1), {0}), op.list(3), build.integers({1})}, 0);
  Values coordinates, is_inside;
  for (const std::int64_t axis : {2, 1}) {
    const Value exact = build.unsqueeze(crop_positions(op, axis, last_pixel(x, axis)), {3 - axis, 3});
    Value position = build.clamp(exact, 0.0, last_pixel(x, axis));
    is_inside.push_back(build(ops::Equal, {position, exact}));
    if (method == "nearest") position = build(ops::Round, {position}, {{"mode", "half_away_from_zero"}});
    if (axis == 1) {
      const Value first_rows = build.convert(build.multiply(op.list(2), build.size(x, 1)), f32);
      position = build.add(position, build.unsqueeze(first_rows, {1, 2, 3}));
    }
    const Value half = build.multiply(build.apply(ops::Maximum, last_pixel(tall, axis), 1.0), 0.5);
    coordinates.push_back(build(ops::Broadcast, {build.subtract(build.divide(position, half), 1.0), points}));
  }
  const Value pairs = build.concat(coordinates, 3);
  const Value rows = build.concat({build.integers({1}), build.volume(pairs, {0, 1}), build.sizes(pairs, {2, 3})}, 0);
  const Value samples =
      build(ops::GridSample, {to_channels_first(build, tall, Channels::last), build.reshape_to(pairs, rows)},
            {{"align_corners", true}, {"mode", method}, {"padding_mode", "border"}});
  const Value shape = build.concat({build.slice(points, 0, 0, 3), build.sizes(x, {3})}, 0);
  const Value crops = build.reshape_to(from_channels_first(build, samples, Channels::last), shape);
  return {build.select(build(ops::LogicalAnd, is_inside), crops, op.real("extrapolation_value", 0))};
}

/// Gives the indices of the chosen boxes, their scores and their number.
Values suppress(const Operation& op) {
  const LayerBuilder& build = op.build;
  const auto threshold = [&](std::size_t index, std::string_view name, double fallback) {
    return op.has_input(index) ? build.convert(op.input(index), f32) : build.scalar(f32, op.real(name, fallback));
  };
  const Value limit = build.as_scalar(op.list(2));
  const Value chosen =
      build(ops::NonMaxSuppression,
            {build.unsqueeze(op.input(0), {0}), build.unsqueeze(op.input(1), {0, 1}), limit,
             threshold(3, "iou_threshold", 0.5), threshold(4, "score_threshold", std::numeric_limits<float>::lowest())},
            {{"sort_result_descending", false}, {"output_type", i32}});
  const Value indices = build.gather(chosen, build.integer(2), 1);
  Values results{indices, build.gather(op.input(1), indices, 0), build.convert(build.size(indices, 0), i32)};
  for (std::size_t port = 0; port < 2 && op.flag("pad_to_max_output_size"); ++port) {
    results[port] = pad_to_size(build, results[port], 0, limit);
  }
  return results;
}

Values suppress_without_scores(const Operation& op) {
  const Values results = suppress(op);
  return {results[0], results[2]};
}

Values suppress_with_scores(const Operation& op) {
  if (!op.input(5).known() || to_reals(op.input(5).known()) != Reals{0}) fail("soft suppression is not supported");
  return suppress(op);
}

/// Suppresses within each class, and gives each picture's best boxes, scores and classes, and their number.
Values suppress_by_class(const Operation& op) {
  const LayerBuilder& build = op.build;
  const Value scores = op.input(1);
  Value boxes = op.input(0);
  if (boxes.rank() != 4 || scores.rank() != 3) fail("the boxes must have rank 4, and the scores rank 3");
  const Value per_class = build.as_scalar(op.list(2));
  const Value classes = build.size(scores, 2);
  Value total = build.as_scalar(op.list(3));
  if (op.flag("pad_per_class")) total = build.apply(ops::Minimum, total, build.multiply(per_class, classes));

  // Each class of each picture is a picture of its own, since it may have boxes of its own.
  const Value by_class = build.transpose(scores, {0, 2, 1});
  boxes = build(ops::Broadcast, {build.transpose(boxes, {0, 2, 1, 3}),
                                 build.concat({build.shape_of(by_class), build.integers({4})}, 0)});
  const Value rows = build.concat({build.volume(by_class, {0, 1}), build.sizes(by_class, {2})}, 0);
  const Value flat_scores = build.reshape_to(by_class, rows);
  const Value flat_boxes = build.reshape_to(boxes, build.concat({rows, build.integers({4})}, 0));
  const Value chosen = build(ops::NonMaxSuppression,
                             {flat_boxes, build.unsqueeze(flat_scores, {1}), per_class, op.input(4), op.input(5)},
                             {{"sort_result_descending", true}});
  const Value places = build.gather(chosen, build.integers({0, 2}), 1);
  const Value row = build.gather(chosen, build.integer(0), 1);
  const Value picture = build.unsqueeze(build.divide(row, classes), {1});

  // A box's rank in its picture is the number of better ones there. Those past the limit share a slot that is cut off.
  const Value is_in = build.convert(build(ops::Equal, {picture, build.count_to(build.size(scores, 0))}), i64);
  const Value better = build(ops::CumSum, {is_in, build.integer(0)}, {{"exclusive", true}});
  const Value rank = build.apply(ops::Minimum, build(ops::GatherElements, {better, picture}, {{"axis", 1}}), total);
  const auto arranged = [&](Value list) {
    const Value shape = build.concat({build.sizes(scores, {0}), build.unsqueeze(build.add(total, 1.0), {0}),
                                      build.sizes(list, axis_range(1, list.rank()))},
                                     0);
    const Value all =
        build(ops::ScatterNDUpdate, {build.filled(shape, list.type(), 0), build.concat({picture, rank}, 1), list});
    return build.slice(all, 1, 0, -1);
  };
  const Value corners = build(ops::GatherND, {flat_boxes, places});
  return {arranged(op.flag("clip_boxes", true) ? build.clamp(corners, 0.0, 1.0) : corners),
          arranged(build(ops::GatherND, {flat_scores, places})),
          arranged(build.convert(build.apply(ops::FloorMod, row, classes), f32)),
          build.convert(build.apply(ops::Minimum, build.reduce(ops::ReduceSum, is_in, {0}, false), total), i32)};
}

constexpr OpEntry entries[] = {
    {"CombinedNonMaxSuppression", suppress_by_class},
    {"CropAndResize", crop_and_resize},
    {"NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4", suppress_without_scores},
    {"NonMaxSuppressionV5", suppress_with_scores},
    {"ResizeBicubic", resize_by<Resizing::Method::bicubic>},
    {"ResizeBilinear", resize_by<Resizing::Method::bilinear>},
    {"ResizeNearestNeighbor", resize_by<Resizing::Method::nearest>},
};

}  // namespace

std::span<const OpEntry> image_ops() { return entries; }

}  // namespace tercet::tensorflow

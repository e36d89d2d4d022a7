// The operators of SSD and of GluonCV's detectors, and pooling over regions.
#include <algorithm>
#include <cmath>

#include "model_optimizer/common/region_layers.hpp"
#include "model_optimizer/mxnet/layer.hpp"

namespace tercet::mxnet {
namespace {

Value column(const LayerBuilder& build, Value rows, std::int64_t first, std::int64_t count = 1) {
  return build.slice(rows, 2, first, first + count);
}

/// The `count` rows of each image with the highest `keys` [images, rows, 1], in that order.
Value best_rows(const LayerBuilder& build, Value rows, Value keys, Value count) {
  const Value places = top_elements(build, build.squeeze(keys, {2}), count, 1)[1];
  return build(ops::Gather, {rows, places, build.integer(1)}, {{"batch_dims", 1}});
}

/// The number of rows, or `limit` where that is positive and less.
Value rows_within(const LayerBuilder& build, Value rows, std::int64_t limit) {
  return limit > 0 ? build.apply(ops::Minimum, build.size(rows, 1), limit * 1.0) : build.size(rows, 1);
}

/// Which of the sorted boxes [images, rows, 4] stay, as [images, rows, 1]. Boxes of different `classes`, if there are
/// any, are moved apart so that they cannot overlap.
Value survivors(const LayerBuilder& build, Value boxes, Value is_valid, Value classes, double threshold) {
  if (classes) {
    const Value shown = build.select(is_valid, boxes, 0.0);
    const Value extent = build.reduce(ops::ReduceMax, build(ops::Abs, {shown}), {1, 2}, true);
    boxes = build.add(shown, build.multiply(classes, build.multiply(extent, 2.0)));
  }
  // Equal scores are taken in order.
  const Value scores = build.transpose(build.convert(is_valid, f32), {0, 2, 1});
  const Value kept =
      build(ops::NonMaxSuppression,
            {boxes, scores, build.integer(INT32_MAX), build.scalar(f32, threshold), build.scalar(f32, 0.5)},
            {{"sort_result_descending", false}});
  const Value marks = build(ops::ScatterNDUpdate, {build.filled(build.shape_of(scores), f32, 0), kept,
                                                   build.filled(build.sizes(kept, {0}), f32, 1)});
  return build.apply(ops::Greater, build.transpose(marks, {0, 2, 1}), 0.0);
}

/// Adds rows of -1 until there are as many as in `like`.
Value filled_up(const LayerBuilder& build, Value rows, Value like) {
  return pad_to_size(build, rows, 1, build.size(like, 1), -1);
}

/// The rows that stay, by falling score, and then rows of -1.
Values box_suppression(const Layer& layer) {
  const auto& [build, settings, inputs, names, random] = layer;
  const Value x = layer.input();
  if (settings.text("in_format", "corner") != "corner" || settings.text("out_format", "corner") != "corner") {
    fail("only the format 'corner' is supported");
  }
  const std::int64_t length = known_size(x, -1);
  const std::int64_t id = settings.integer("id_index", -1);
  const std::int64_t score = settings.integer("score_index", 1);
  const std::int64_t corner = settings.integer("coord_start", 2);
  if (std::min(score, corner) < 0 || std::max({id, score, corner + 3}) >= length)
    fail("a column is outside its rows of {}", length);
  const auto is_valid = [&](Value rows) {
    const Value passes = build.apply(ops::Greater, column(build, rows, score), settings.real("valid_thresh", 0));
    if (id < 0) return passes;
    return build.apply(ops::LogicalAnd, passes,
                       build.apply(ops::NotEqual, column(build, rows, id), settings.real("background_id", -1)));
  };
  const Value all = build.reshape_to(x, build.concat({build.integers({-1}), build.sizes(x, {-2, -1})}, 0));
  const Value count = rows_within(build, all, settings.integer("topk", -1));
  const Value best = best_rows(build, all, build.select(is_valid(all), column(build, all, score), -INFINITY), count);
  const Value classes = id < 0 || settings.flag("force_suppress") ? Value{} : column(build, best, id);
  const Value stays =
      survivors(build, column(build, best, corner, 4), is_valid(best), classes, settings.real("overlap_thresh", 0.5));
  const Value packed = best_rows(build, build.select(stays, best, -1.0), build.convert(stays, f32), count);
  return {build.reshape_to(filled_up(build, packed, all), build.shape_of(x))};
}

Values prior_boxes(const Layer& layer) {
  const auto& [build, settings, inputs, names, random] = layer;
  const Reals sizes = settings.reals("sizes", {1});
  const Reals ratios = settings.reals("ratios", {1});
  Reals sides;
  const auto add_box = [&](double size, double ratio) {
    const double width = size * std::sqrt(ratio) / 2;
    const double height = size / std::sqrt(ratio) / 2;
    sides.insert(sides.end(), {-width, -height, width, height});
  };
  for (const double size : sizes) add_box(size, ratios.front());
  for (const double ratio : std::span(ratios).subspan(1)) add_box(sizes.front(), ratio);
  const Reals steps = settings.reals("steps", {-1, -1});
  const Reals offsets = settings.reals("offsets", {0.5, 0.5});
  if (steps.size() != 2 || offsets.size() != 2) fail("steps and offsets must have two entries each");

  const Value cells = build.convert(build.sizes(layer.input(), {3, 2}), f32);
  const Value step = steps[0] > 0 && steps[1] > 0 ? real_list(build, {steps[1], steps[0]}) : build.divide(1.0, cells);
  // Widths are scaled by the map's height over its width.
  const Value reach =
      build.multiply(build.reshape(real_list(build, sides), {-1, 2}), build.divide(build.slice(cells, 0, 1, 2), cells));
  const Value places = grid_places(build, build.unsqueeze(layer.input(), {4, 5}), 2);
  const Value centres = build.multiply(build.add(places, real_list(build, {offsets[1], offsets[0]})), step);
  const Value boxes = build.reshape(build.add(centres, reach), {1, -1, 4});
  return {settings.flag("clip") ? clamp_between(build, boxes, 0, 1) : boxes};
}

/// The corners of `anchors`, moved and stretched by `moves`. An anchor is two corners, or a centre and a size.
Value moved_anchors(const LayerBuilder& build, Value anchors, bool are_corners, Value moves) {
  const Value place = column(build, anchors, 0, 2);
  const Value size = are_corners ? build.subtract(column(build, anchors, 2, 2), place) : column(build, anchors, 2, 2);
  const Value centre =
      build.add(place, build.multiply(build.add(column(build, moves, 0, 2), are_corners ? 0.5 : 0), size));
  const Value reach = build.multiply(build(ops::Exp, {column(build, moves, 2, 2)}), build.multiply(size, 0.5));
  return build.concat({build.subtract(centre, reach), build.add(centre, reach)}, 2);
}

Values box_decoding(const Layer& layer) {
  const auto& [build, settings, inputs, names, random] = layer;
  const Reals deviations{settings.real("std0", 1), settings.real("std1", 1), settings.real("std2", 1),
                         settings.real("std3", 1)};
  Value moves = build.multiply(layer.input(), real_list(build, deviations));
  if (const double limit = settings.real("clip", -1); limit > 0) {
    moves = build.apply(ops::Minimum, moves, real_list(build, {INFINITY, INFINITY, limit, limit}));
  }
  return {moved_anchors(build, layer.input(1), settings.text("format", "center") == "corner", moves)};
}

Value decoded_boxes(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  const Value variances = real_list(build, layer.settings.reals("variances", {0.1, 0.1, 0.2, 0.2}));
  const Value boxes =
      moved_anchors(build, layer.input(2), true, build.multiply(build.reshape(layer.input(1), {0, -1, 4}), variances));
  return layer.settings.flag("clip", true) ? clamp_between(build, boxes, 0, 1) : boxes;
}

/// Rows of class, score and box, by falling score. The class of a row that is suppressed or unused is -1.
Values box_detection(const Layer& layer) {
  const auto& [build, settings, inputs, names, random] = layer;
  if (settings.integer("background_id", 0) != 0) fail("a background_id other than 0 is not supported");
  const Value chances = build.slice(build.transpose(layer.input(), {0, 2, 1}), 2, 1, INT64_MAX);
  const Value scores = build.reduce(ops::ReduceMax, chances, {2}, true);
  const Value found =
      build.concat({build.convert(build.extreme_position(chances, 2, "max"), f32), scores, decoded_boxes(layer)}, 2);
  const Value all = build.select(build.apply(ops::GreaterEqual, scores, settings.real("threshold", 0.01)), found, -1.0);
  const Value best = best_rows(build, all, scores, rows_within(build, all, settings.integer("nms_topk", -1)));
  const Value classes = column(build, best, 0);
  const double threshold = settings.real("nms_threshold", 0.5);
  const Value stays =
      survivors(build, column(build, best, 2, 4), build.apply(ops::GreaterEqual, classes, 0.0),
                settings.flag("force_suppress") ? Value{} : classes, threshold > 0 ? std::min(threshold, 1.0) : 1);
  return {filled_up(build, build.concat({build.select(stays, classes, -1.0), column(build, best, 1, 5)}, 2), all)};
}

Values roi_pooling(const Layer& layer) {
  return {pool_regions(layer.build, layer.input(), layer.input(1), layer.settings.integers("pooled_size"),
                       layer.settings.real("spatial_scale"))};
}

Values position_sensitive_pooling(const Layer& layer) {
  const Settings& settings = layer.settings;
  const std::int64_t side = settings.count("pooled_size");
  const std::int64_t groups = settings.integer("group_size", 0);
  if (groups != 0 && groups != side) fail("a group_size other than pooled_size is not supported");
  return {pool_regions_by_position(layer.build, layer.input(), layer.input(1), settings.count("output_dim"), side,
                                   settings.real("spatial_scale"))};
}

Values roi_align(const Layer& layer) {
  const auto& [build, settings, inputs, names, random] = layer;
  const Ints size = settings.integers("pooled_size");
  if (size.size() != 2) fail("pooled_size must have two entries");
  if (settings.flag("position_sensitive")) fail("position_sensitive is not supported");
  const Value images = build.convert(build.gather(layer.input(1), build.integer(0), 1), i64);
  return {build(ops::ROIAlign, {layer.input(), build.slice(layer.input(1), 1, 1, 5), images},
                {{"pooled_h", size[0]},
                 {"pooled_w", size[1]},
                 {"spatial_scale", settings.real("spatial_scale")},
                 {"sampling_ratio", std::max<std::int64_t>(settings.integer("sample_ratio", 0), 0)},
                 {"aligned_mode", settings.flag("aligned") ? "half_pixel_for_nn" : "asymmetric"}})};
}

constexpr Operator operators[] = {{"ROIPooling", roi_pooling},
                                  {"_contrib_MultiBoxDetection MultiBoxDetection", box_detection},
                                  {"_contrib_MultiBoxPrior MultiBoxPrior", prior_boxes},
                                  {"_contrib_PSROIPooling", position_sensitive_pooling},
                                  {"_contrib_ROIAlign", roi_align},
                                  {"_contrib_box_decode", box_decoding},
                                  {"_contrib_box_nms _contrib_box_non_maximum_suppression", box_suppression}};

}  // namespace

std::span<const Operator> detection_operators() { return operators; }

}  // namespace tercet::mxnet

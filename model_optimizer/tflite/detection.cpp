#include <cmath>

#include "model_optimizer/common/elementwise.hpp"
#include "model_optimizer/tflite/operators.hpp"

namespace tercet::tflite {
namespace {

/// Anchors and offsets are y, x, height, width; the results are top, left, bottom, right.
Value decode_boxes(const LayerBuilder& build, const Operation& op) {
  const Reals scales{op.real("y_scale"), op.real("x_scale"), op.real("h_scale"), op.real("w_scale")};
  const Value offsets = build.divide(build.slice(op.input(0), 2, 0, 4), real_list(build, scales));
  const auto centre = [&](Value x) { return build.slice(x, -1, 0, 2); };
  const auto size = [&](Value x) { return build.slice(x, -1, 2, 4); };
  const Value anchors = op.input(2);
  const Value middle = build.add(build.multiply(centre(offsets), size(anchors)), centre(anchors));
  const Value half = build.multiply(build(ops::Exp, {size(offsets)}), build.multiply(size(anchors), 0.5));
  return build.concat({build.subtract(middle, half), build.add(middle, half)}, 2);
}

}  // namespace

/// The fast kind gives each box its best class, and suppresses across classes. The regular kind does so within each.
Values detection_post_process(const LayerSite& build, const Operation& op) {
  const bool is_regular = op.flag("use_regular_nms");
  const std::int64_t limit = op.integer("max_detections");
  if (op.integer("max_classes_per_detection", 1) != 1) fail("more than one class for a detection is not supported");
  const Value boxes = decode_boxes(build, op);
  // The background, if it has a score, comes first.
  const Value scores = build.slice(op.input(1), 2, (0 - Dim(op.integer("num_classes"))).value(), INT64_MAX);
  const Value candidates = is_regular ? scores : build.reduce(ops::ReduceMax, scores, {2}, true);
  // A score that equals the threshold passes.
  const float threshold = std::nextafter(static_cast<float>(op.real("nms_score_threshold")), -INFINITY);
  const Node& chosen = build.node(ops::NonMaxSuppression,
                                  {boxes, build.transpose(candidates, {0, 2, 1}),
                                   build.integer(is_regular ? op.integer("detections_per_class", 100) : limit),
                                   build.scalar(f32, op.real("nms_iou_threshold")), build.scalar(f32, threshold)});
  const auto best = [&](std::size_t port, std::int64_t column) {
    return build.gather(build.slice(chosen.output(port), 0, 0, limit), build.integer(column), 1);
  };
  const auto of_best = [&](Value x) { return build.gather(build.squeeze(x, {0}), best(0, 2), 0); };
  const Value classes = is_regular ? best(0, 1) : build.squeeze(build.extreme_position(of_best(scores), 1, "max"), {1});
  const auto padded = [&](Value list, const Ints& shape) {
    return build.reshape(pad_to_size(build, build.convert(list, f32), 0, build.integer(limit)), shape);
  };
  return {padded(of_best(boxes), {1, limit, 4}), padded(classes, {1, limit}), padded(best(1, 2), {1, limit}),
          build.sizes(classes, {0})};
}

}  // namespace tercet::tflite

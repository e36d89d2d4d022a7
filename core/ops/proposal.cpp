#include <algorithm>
#include <cmath>

#include "core/ops/boxes.hpp"
#include "core/ops/common.hpp"
#include "tercet/plugin/regions.hpp"

namespace tercet {
namespace {

enum Input : std::uint8_t { scores, offsets, image_info };

Outputs proposal_rule(const Operands& operands) {
  const Attributes& attributes = operands.attributes;
  for (const TensorInfo* input : operands.inputs) require_float(*input, "each input");
  require_rank(operands[scores], 4, "the scores");
  require_rank(operands[image_info], 1, "the image's size and scale");
  if (operands[image_info].shape[0].value_or(3) < 3) fail("the image's size and scale must be 3 or 4 numbers");
  const PartialShape& shape = operands[scores].shape;
  const Dim anchors = std::ssize(attributes.reals("ratio")) * std::ssize(attributes.reals("scale"));
  if (!compatible(shape[1], anchors * 2) ||
      !compatible(operands[offsets].shape, {shape[0], anchors * 4, shape[2], shape[3]})) {
    fail("scores of shape {} and offsets of shape {} do not fit {} anchors", to_string(shape),
         to_string(operands[offsets].shape), anchors.value());
  }
  if (attributes.integer("post_nms_topn") < 1) fail("post_nms_topn must be positive");
  const Dim rows = shape[0] * attributes.integer("post_nms_topn");
  return {{operands[scores].type, {rows, 5}}, {operands[scores].type, {rows}}};
}

float setting(const KernelCall& call, std::string_view name) {
  const AttributeValue& value = *call.attributes.find(name);
  return static_cast<float>(std::holds_alternative<double>(value) ? std::get<double>(value)
                                                                  : std::get<std::int64_t>(value));
}

/// Around the first cell. Both sides of a box are pixels of it, so its width is right - left + 1.
std::vector<Box> anchors_of(const KernelCall& call) {
  const float base = setting(call, "base_size");
  const float centre = (base - 1) / 2;
  std::vector<Box> anchors;
  for (const double ratio : call.attributes.reals("ratio")) {
    const double width = std::round(std::sqrt(base * base / ratio));
    const double height = std::round(width * ratio);
    for (const double scale : call.attributes.reals("scale")) {
      const auto x = static_cast<float>((width * scale - 1) / 2);
      const auto y = static_cast<float>((height * scale - 1) / 2);
      anchors.push_back({centre - x, centre - y, centre + x, centre + y});
    }
  }
  return anchors;
}

Box clipped_to(const Box& box, float right, float bottom) {
  const auto clip = [](float side, float limit) { return std::max(0.0F, std::min(side, limit)); };
  return {clip(box.left, right), clip(box.top, bottom), clip(box.right, right), clip(box.bottom, bottom)};
}

/// Moves every anchor of one image. A box below the least size gets a score of 0.
std::vector<Candidate> decode(const KernelCall& call, std::int64_t image, std::vector<Box>& boxes) {
  const std::vector<Box> anchors = anchors_of(call);
  const std::int64_t columns = call.inputs[scores].shape()[3];
  const std::int64_t cells = call.inputs[scores].shape()[2] * columns;
  const std::int64_t count = std::ssize(anchors) * cells;
  const float* const chances = call.inputs[scores].data<float>().data() + (2 * image + 1) * count;
  const float* const moves = call.inputs[offsets].data<float>().data() + 4 * image * count;
  const std::span<const float> info = call.inputs[image_info].data<float>();
  const float stride = setting(call, "feat_stride");
  const float least = setting(call, "min_size");
  const float shift_unit = setting(call, "box_coordinate_scale");
  const float size_unit = setting(call, "box_size_scale");
  const bool clips = call.attributes.flag("clip_before_nms");

  std::vector<Candidate> candidates;
  for (std::int64_t cell = 0; cell < cells; ++cell) {
    const std::int64_t row = cell / columns;
    for (std::int64_t index = 0; index < std::ssize(anchors); ++index) {
      const Box& anchor = anchors[index];
      const float* const move = moves + 4 * index * cells + cell;
      const float width = anchor.right - anchor.left + 1;
      const float height = anchor.bottom - anchor.top + 1;
      const float x = stride * (cell % columns) + anchor.left + width / 2 + move[0] / shift_unit * width;
      const float y = stride * row + anchor.top + height / 2 + move[cells] / shift_unit * height;
      const float half_width = std::exp(move[2 * cells] / size_unit) * width / 2;
      const float half_height = std::exp(move[3 * cells] / size_unit) * height / 2;
      Box box{x - half_width, y - half_height, x + half_width, y + half_height};
      if (clips) box = clipped_to(box, info[1] - 1, info[0] - 1);
      const bool is_large = box.right - box.left + 1 >= least * info[info.size() == 4 ? 3 : 2] &&
                            box.bottom - box.top + 1 >= least * info[2];
      const float chance = chances[index * cells + cell];
      candidates.push_back({is_large && !std::isnan(chance) ? chance : 0, std::ssize(boxes), 0});
      boxes.push_back(box);
    }
  }
  return candidates;
}

void propose_for_image(const KernelCall& call, std::int64_t image) {
  std::vector<Box> boxes;
  std::vector<Candidate> candidates = decode(call, image, boxes);
  keep_best(candidates, call.attributes.integer("pre_nms_topn"));

  const std::span<const float> info = call.inputs[image_info].data<float>();
  const std::int64_t limit = call.attributes.integer("post_nms_topn");
  const float threshold = setting(call, "nms_thresh");
  const bool normalizes = call.attributes.flag("normalize");
  const float width = normalizes ? info[1] : 1;
  const float height = normalizes ? info[0] : 1;
  float* row = call.outputs[0].data<float>().data() + image * limit * 5;
  std::vector<Box> kept;
  for (const Candidate& candidate : candidates) {
    Box box = boxes[candidate.index];
    const Box extent{box.left, box.top, box.right + 1, box.bottom + 1};
    if (is_suppressed(extent, kept, threshold)) continue;
    if (call.attributes.flag("clip_after_nms")) box = clipped_to(box, info[1], info[0]);
    for (const float number :
         {static_cast<float>(image), box.left / width, box.top / height, box.right / width, box.bottom / height}) {
      *row++ = number;
    }
    call.outputs[1].data<float>()[image * limit + kept.size()] = candidate.score;
    kept.push_back(extent);
    if (std::ssize(kept) == limit) return;
  }
  *row = -1;
}

void propose(const KernelCall& call) {
  for (const Tensor& output : call.outputs) std::ranges::fill(output.data<float>(), 0);
  for (std::int64_t image = 0; image < call.inputs[scores].shape()[0]; ++image) propose_for_image(call, image);
}

}  // namespace

const Op ops::Proposal({
    .name = "Proposal",
    .version = "opset4",
    .min_inputs = 3,
    .max_inputs = 3,
    .attributes = {{.name = "base_size", .initial = 0, .required = true},
                   {.name = "pre_nms_topn", .initial = 0, .required = true},
                   {.name = "post_nms_topn", .initial = 0, .required = true},
                   {.name = "nms_thresh", .initial = 0.0, .required = true},
                   {.name = "feat_stride", .initial = 0, .required = true},
                   {.name = "min_size", .initial = 0, .required = true},
                   {.name = "ratio", .initial = Reals{}, .required = true},
                   {.name = "scale", .initial = Reals{}, .required = true},
                   {"clip_before_nms", true},
                   {"clip_after_nms", false},
                   {"normalize", false},
                   {"box_size_scale", 1.0},
                   {"box_coordinate_scale", 1.0},
                   {.name = "framework", .initial = "", .choices = {""}}},
    .rule = proposal_rule,
    .kernel = floats_as(f32, propose),
});

}  // namespace tercet

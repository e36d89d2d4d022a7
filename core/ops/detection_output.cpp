#include "tercet/plugin/detection_output.hpp"

#include <algorithm>
#include <cmath>

#include "core/ops/boxes.hpp"
#include "core/ops/common.hpp"

namespace tercet {
namespace {

/// The last two are RefineDet's, and optional.
enum Input : std::uint8_t { locations, confidences, priors, objectness, prior_refinements };

constexpr std::int64_t row_length = 7;

/// Priors in pixels have an image index before their four sides.
std::int64_t prior_length(const Attributes& attributes) { return attributes.flag("normalized") ? 4 : 5; }

/// The number of `what` in a list of `total` numbers.
Dim count_in(Dim total, Dim each, std::string_view what) {
  const Dim count = total / each;
  if (!compatible(count * each, total))
    fail("{} hold {} numbers, no multiple of {}", what, total.value(), each.value());
  return count;
}

Outputs detection_rule(const Operands& operands) {
  const Attributes& attributes = operands.attributes;
  if (operands.size() == 4) fail("it has 4 inputs, but takes 3 or 5");
  for (const TensorInfo* input : operands.inputs) require_float(*input, "each input");
  require_rank(operands[locations], 2, "the box offsets");
  require_rank(operands[confidences], 2, "the scores");
  require_rank(operands[priors], 3, "the priors");
  if (attributes.integers("keep_top_k").empty()) fail("keep_top_k is empty");

  const PartialShape& prior_shape = operands[priors].shape;
  const Dim images = merge_sizes(operands[locations].shape[0], operands[confidences].shape[0], "the batches");
  if (!compatible(prior_shape[0], 1)) merge_sizes(prior_shape[0], images, "the batches");
  const bool has_variances = !attributes.flag("variance_encoded_in_target");
  if (!compatible(prior_shape[1], 2) && (has_variances || !compatible(prior_shape[1], 1))) {
    fail("priors of shape {} are not a row of boxes and a row of variances", to_string(prior_shape));
  }
  const Dim count = count_in(prior_shape[2], prior_length(attributes), "the priors");
  if (count == 0) fail("there are no priors");
  const Dim classes = count_in(operands[confidences].shape[1], count, "the scores");
  merge_sizes(operands[locations].shape[1], count * 4 * (attributes.flag("share_location") ? 1 : classes),
              "the numbers of box offsets given and needed");
  if (operands.size() == 5 && !(compatible(operands[objectness].shape, {images, count * 2}) &&
                                compatible(operands[prior_refinements].shape, operands[locations].shape))) {
    fail("extra inputs of shapes {} and {} do not fit the priors", to_string(operands[objectness].shape),
         to_string(operands[prior_refinements].shape));
  }

  const std::int64_t keep = attributes.integers("keep_top_k")[0];
  const std::int64_t top_k = attributes.integer("top_k");
  const Dim rows = keep > 0 ? keep : classes * (keep == -1 && top_k > 0 ? top_k : count);
  return {{operands[locations].type, {1, 1, images * rows, row_length}}};
}

/// One image of the batch.
class Detector {
 public:
  Detector(const KernelCall& call, std::int64_t image)
      : call_(call),
        image_(image),
        prior_length_(prior_length(call.attributes)),
        count_(call.inputs[priors].shape()[2] / prior_length_),
        classes_(call.inputs[confidences].shape()[1] / count_),
        background_(call.attributes.integer("background_label_id")) {}

  /// Writes one row for each detection, by class and then by falling score, and returns where the next would go.
  float* write(float* row, const ForEach& for_each) const {
    const Attributes& attributes = call_.attributes;
    const bool best_class_only = attributes.flag("decrease_label_id");
    ByClass classes = best_class_only ? best_classes() : all_classes();
    for_each(classes_, [&](std::int64_t label) {
      keep_best(classes[label], attributes.integer("top_k"));
      classes[label] = unsuppressed(classes[label]);
    });
    std::vector<Candidate> detections;
    for (const std::vector<Candidate>& kept : classes) detections.insert(detections.end(), kept.begin(), kept.end());
    keep_best(detections, attributes.integers("keep_top_k")[0]);
    std::ranges::stable_sort(detections, {}, &Candidate::label);
    for (const Candidate& detection : detections) {
      const Box box = attributes.flag("clip_after_nms") ? decode(detection).clipped() : decode(detection);
      const auto label = static_cast<float>(detection.label - (best_class_only ? 1 : 0));
      for (const float number :
           {static_cast<float>(image_), label, detection.score, box.left, box.top, box.right, box.bottom}) {
        *row++ = number;
      }
    }
    return row;
  }

 private:
  using ByClass = std::vector<std::vector<Candidate>>;

  /// This image's part of an input; priors may be shared by all.
  const float* numbers(Input input) const {
    const Tensor& tensor = call_.inputs[input];
    const std::int64_t images = tensor.shape()[0];
    return tensor.data<float>().data() + image_ % images * (tensor.size() / images);
  }

  /// The scores of each prior that may hold an object; null for the others.
  std::vector<const float*> score_rows() const {
    const float* scores = numbers(confidences);
    const float* chances = call_.inputs.size() > objectness ? numbers(objectness) : nullptr;
    const auto threshold = static_cast<float>(call_.attributes.real("objectness_score"));
    std::vector<const float*> rows(count_);
    for (std::int64_t index = 0; index < count_; ++index) {
      if (chances == nullptr || chances[index * 2 + 1] >= threshold) rows[index] = scores + index * classes_;
    }
    return rows;
  }

  /// Caffe's way: a prior is a candidate in each class, and `top_k` holds for each class.
  ByClass all_classes() const {
    const auto threshold = static_cast<float>(call_.attributes.real("confidence_threshold"));
    const std::vector<const float*> rows = score_rows();
    ByClass classes(classes_);
    for (std::int64_t index = 0; index < count_; ++index) {
      for (std::int64_t label = 0; rows[index] != nullptr && label < classes_; ++label) {
        const float score = rows[index][label];
        if (score > threshold && label != background_) classes[label].push_back({score, index, label});
      }
    }
    return classes;
  }

  /// MXNet's way: a prior is a candidate in its best class after the first, and `top_k` holds for all together.
  ByClass best_classes() const {
    const auto threshold = static_cast<float>(call_.attributes.real("confidence_threshold"));
    const std::vector<const float*> rows = score_rows();
    std::vector<Candidate> candidates;
    for (std::int64_t index = 0; index < count_; ++index) {
      Candidate best{-1, index, 0};
      for (std::int64_t label = 1; rows[index] != nullptr && label < classes_; ++label) {
        if (rows[index][label] > best.score && label != background_) best = {rows[index][label], index, label};
      }
      if (best.label > 0 && best.score >= threshold) candidates.push_back(best);
    }
    keep_best(candidates, call_.attributes.integer("top_k"));
    ByClass classes(classes_);
    for (const Candidate& candidate : candidates) classes[candidate.label].push_back(candidate);
    return classes;
  }

  std::vector<Candidate> unsuppressed(const std::vector<Candidate>& candidates) const {
    std::vector<Candidate> detections;
    const auto threshold = static_cast<float>(call_.attributes.real("nms_threshold"));
    const std::int64_t keep = call_.attributes.integers("keep_top_k")[0];
    std::vector<Box> kept;
    for (const Candidate& candidate : candidates) {
      if (std::ssize(kept) == keep) break;
      const Box box = decode(candidate);
      if (is_suppressed(box, kept, threshold)) continue;
      kept.push_back(box);
      detections.push_back(candidate);
    }
    return detections;
  }

  Box decode(const Candidate& candidate) const {
    const float* sides = numbers(priors) + (candidate.index + 1) * prior_length_ - 4;
    Box prior{sides[0], sides[1], sides[2], sides[3]};
    if (!is_normalized_) {
      const auto width = static_cast<float>(call_.attributes.integer("input_width"));
      const auto height = static_cast<float>(call_.attributes.integer("input_height"));
      prior = {prior.left / width, prior.top / height, prior.right / width, prior.bottom / height};
    }
    if (call_.inputs.size() > prior_refinements) prior = moved(prior, prior_refinements, candidate);
    return moved(prior, locations, candidate);
  }

  Box moved(const Box& prior, Input offsets, const Candidate& candidate) const {
    const float* given =
        numbers(offsets) + 4 * (shares_location_ ? candidate.index : candidate.index * classes_ + candidate.label);
    const float* variances = numbers(priors) + count_ * prior_length_ + (has_variances_ ? candidate.index * 4 : 0);
    const auto offset = [&](int side) { return has_variances_ ? variances[side] * given[side] : given[side]; };
    Box box{prior.left + offset(0), prior.top + offset(1), prior.right + offset(2), prior.bottom + offset(3)};
    if (is_centred_) {
      const float width = prior.right - prior.left;
      const float height = prior.bottom - prior.top;
      const float x = offset(0) * width + (prior.left + prior.right) / 2;
      const float y = offset(1) * height + (prior.top + prior.bottom) / 2;
      const float half_width = std::exp(offset(2)) * width / 2;
      const float half_height = std::exp(offset(3)) * height / 2;
      box = {x - half_width, y - half_height, x + half_width, y + half_height};
    }
    return clips_first_ ? box.clipped() : box;
  }

  const KernelCall& call_;
  std::int64_t image_, prior_length_, count_, classes_, background_;
  bool is_normalized_ = call_.attributes.flag("normalized");
  bool shares_location_ = call_.attributes.flag("share_location");
  bool has_variances_ = !call_.attributes.flag("variance_encoded_in_target");
  bool is_centred_ = call_.attributes.text("code_type").ends_with("center_size");
  bool clips_first_ = call_.attributes.flag("clip_before_nms");
};

void detect(const KernelCall& call) {
  write_detections(call, [](std::int64_t count, const std::function<void(std::int64_t)>& task) {
    for (std::int64_t index = 0; index < count; ++index) task(index);
  });
}

}  // namespace

void write_detections(const KernelCall& call, const ForEach& for_each) {
  const std::span<float> output = call.outputs[0].data<float>();
  std::ranges::fill(output, 0);
  float* row = output.data();
  for (std::int64_t image = 0; image < call.inputs[locations].shape()[0]; ++image) {
    row = Detector(call, image).write(row, for_each);
  }
  if (row != output.data() + output.size()) *row = -1;
}

const Op ops::DetectionOutput({
    .name = "DetectionOutput",
    .version = "opset8",
    .min_inputs = 3,
    .max_inputs = 5,
    .attributes = {{"background_label_id", 0},
                   {"top_k", -1},
                   {"variance_encoded_in_target", false},
                   {.name = "keep_top_k", .initial = Ints{}, .required = true},
                   {.name = "code_type",
                    .initial = "caffe.priorboxparameter.corner",
                    .choices = {"caffe.priorboxparameter.corner", "caffe.priorboxparameter.center_size"}},
                   {"share_location", true},
                   {.name = "nms_threshold", .initial = 0.0, .required = true},
                   {"confidence_threshold", 0.0},
                   {"clip_after_nms", false},
                   {"clip_before_nms", false},
                   {"decrease_label_id", false},
                   {"normalized", false},
                   {"input_height", 1},
                   {"input_width", 1},
                   {"objectness_score", 0.0}},
    .rule = detection_rule,
    .kernel = floats_as(f32, detect),
});

}  // namespace tercet

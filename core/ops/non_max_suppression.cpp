#include <algorithm>
#include <tuple>

#include "core/ops/boxes.hpp"
#include "core/ops/common.hpp"

namespace tercet {
namespace {

bool is_better(const Candidate& a, const Candidate& b) {
  return std::tie(b.score, a.index, a.label) < std::tie(a.score, b.index, b.label);
}

Outputs suppression_rule(const Operands& operands) {
  require_float(operands[0], "the boxes");
  require_float(operands[1], "the scores");
  require_rank(operands[0], 3, "the boxes");
  require_rank(operands[1], 3, "the scores");
  merge_sizes(operands[0].shape[0], operands[1].shape[0], "the batches of the boxes and the scores");
  merge_sizes(operands[0].shape[1], operands[1].shape[2], "the numbers of boxes and of scores");
  if (!compatible(operands[0].shape[2], 4)) fail("a box has {} coordinates, not 4", operands[0].shape[2].value());
  require_integer(operands[2], "the number of boxes per class");
  require_one_element(operands[2], "the number of boxes per class");
  for (const std::size_t threshold : {3, 4}) {
    require_float(operands[threshold], "a threshold");
    require_one_element(operands[threshold], "a threshold");
  }
  const ElementType type = index_type(operands.attributes, "output_type");
  return {{type, {Dim(), 3}}, {f32, {Dim(), 3}}, {type, {1}}};
}

/// Corners may be given in either order. Which axis comes first does not change an overlap.
Box box_at(const float* numbers, bool is_centred) {
  const float a = numbers[0], b = numbers[1], c = numbers[2], d = numbers[3];
  if (is_centred) return {a - c / 2, b - d / 2, a + c / 2, b + d / 2};
  return {std::min(a, c), std::min(b, d), std::max(a, c), std::max(b, d)};
}

struct Selection {
  std::int64_t image;
  Candidate box;
};

void write_selections(const KernelCall& call, const std::vector<Selection>& selections) {
  const std::int64_t count = std::ssize(selections);
  Ints indices;
  std::vector<float> scores;
  for (const auto& [image, box] : selections) {
    indices.insert(indices.end(), {image, box.label, box.index});
    scores.insert(scores.end(), {static_cast<float>(image), static_cast<float>(box.label), box.score});
  }
  const ElementType type = call.attributes.type("output_type");
  call.outputs[0] = Tensor::copy_of(i64, {count, 3}, indices.data()).converted(type);
  call.outputs[1] = Tensor::copy_of(f32, {count, 3}, scores.data());
  call.outputs[2] = Tensor::copy_of(i64, {1}, &count).converted(type);
}

void suppress(const KernelCall& call) {
  const Tensor boxes = call.inputs[0].converted(f32);
  const Tensor scores = call.inputs[1].converted(f32);
  const std::int64_t limit = to_integers(call.inputs[2])[0];
  const auto overlap_threshold = static_cast<float>(to_reals(call.inputs[3])[0]);
  const auto score_threshold = static_cast<float>(to_reals(call.inputs[4])[0]);
  const bool is_centred = call.attributes.text("box_encoding") == "center";
  const std::int64_t classes = scores.shape()[1];
  const std::int64_t count = scores.shape()[2];
  const auto is_worse = [](const Candidate& a, const Candidate& b) { return is_better(b, a); };

  std::vector<Selection> selections;
  std::vector<Candidate> heap;
  std::vector<Box> kept;
  for (std::int64_t row = 0; count > 0 && row < scores.shape()[0] * classes; ++row) {
    const std::int64_t image = row / classes;
    const std::span<const float> row_scores = scores.data<float>().subspan(row * count, count);
    heap.clear();
    kept.clear();
    for (std::int64_t index = 0; index < count; ++index) {
      if (row_scores[index] > score_threshold) heap.push_back({row_scores[index], index, row % classes});
    }
    // A heap orders only as many candidates as it takes to reach the limit.
    std::ranges::make_heap(heap, is_worse);
    for (; !heap.empty() && std::ssize(kept) < limit; heap.pop_back()) {
      std::ranges::pop_heap(heap, is_worse);
      const Box box = box_at(&boxes.data<float>()[(image * count + heap.back().index) * 4], is_centred);
      if (is_suppressed(box, kept, overlap_threshold)) continue;
      kept.push_back(box);
      selections.push_back({image, heap.back()});
    }
  }
  if (call.attributes.flag("sort_result_descending")) {
    std::ranges::stable_sort(selections, [](const auto& a, const auto& b) { return a.box.score > b.box.score; });
  }
  write_selections(call, selections);
}

}  // namespace

Box Box::clipped() const {
  const auto clip = [](float side) { return std::clamp(side, 0.0F, 1.0F); };
  return {clip(left), clip(top), clip(right), clip(bottom)};
}

bool is_suppressed(const Box& box, const std::vector<Box>& kept, float threshold) {
  const auto area = [](const Box& of) { return (of.right - of.left) * (of.bottom - of.top); };
  return std::ranges::any_of(kept, [&](const Box& other) {
    const float width = std::min(box.right, other.right) - std::max(box.left, other.left);
    const float height = std::min(box.bottom, other.bottom) - std::max(box.top, other.top);
    return width > 0 && height > 0 && width * height / (area(box) + area(other) - width * height) > threshold;
  });
}

void keep_best(std::vector<Candidate>& candidates, std::int64_t count) {
  if (count >= 0 && count < std::ssize(candidates)) {
    std::ranges::nth_element(candidates, candidates.begin() + count, is_better);
    candidates.resize(count);
  }
  std::ranges::sort(candidates, is_better);
}

const Op ops::NonMaxSuppression({
    .name = "NonMaxSuppression",
    .version = "opset9",
    .min_inputs = 5,
    .max_inputs = 5,
    .attributes = {{.name = "box_encoding", .initial = "corner", .choices = {"corner", "center"}},
                   {"sort_result_descending", true},
                   {"output_type", i64}},
    .sized_by_data = true,
    .rule = suppression_rule,
    .kernel = suppress,
});

}  // namespace tercet

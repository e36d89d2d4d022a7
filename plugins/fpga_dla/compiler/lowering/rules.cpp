#include "plugins/fpga_dla/compiler/lowering/rules.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "plugins/fpga_dla/compiler/compiler.hpp"
#include "plugins/fpga_dla/compiler/lowering/sequences.hpp"
#include "tercet/plugin/image_family.hpp"
#include "tercet/plugin/ops.hpp"

namespace tercet::fpga {
namespace {

/// Strides, pads and spans. With these, no coordinate wraps around its 16 bits into a tensor.
constexpr std::int64_t longest_window = 4096;
/// Each piece of a sum is rounded to FP16, so more would cost too much accuracy.
constexpr std::int64_t most_pieces = 32;

/// That the overlay cannot hold the value in any arrangement.
std::string elements_refusal(Value value) {
  if (value.rank() < 2) return "the overlay holds no tensor of fewer than 2 axes";
  if (std::ranges::count(value.shape(), Dim(0)) > 0) return "a tensor is empty";
  return value.known() ? constant_refusal(value, "its input", largest_feature) : "";
}

}  // namespace

const Rule* find_rule(const Op& op) {
  // Never destroyed: a request may still be planning while the process exits.
  static const auto& rules = *new std::map<const Op*, Rule>([] {
    std::map<const Op*, Rule> all;
    for (const auto& list : {convolution_rules(), pooling_rules(), pointwise_rules(), movement_rules(),
                             permuting_rules(), recurrent_rules()}) {
      for (const Rule& rule : list) {
        for (const Op* each : rule.ops) all.emplace(each, rule);
      }
    }
    return all;
  }());
  const auto found = rules.find(&op);
  return found != rules.end() ? &found->second : nullptr;
}

std::string refusal(const Architecture& architecture, const Node& node, const Readers& readers) {
  return refusal({architecture, readers}, node);
}

std::string refusal(const Scene& scene, const Node& node) {
  const std::string reason = own_refusal(scene, node);
  return reason.empty() ? neighbour_refusal(scene, node) : reason;
}

std::string own_refusal(const Scene& scene, const Node& node) {
  const Architecture& architecture = scene.architecture;
  if (is_sequence_view(scene, node)) return "";
  const Rule* rule = find_rule(*node.op);
  if (rule == nullptr) return "the overlay has no block for this op";
  if (is_recurrent(node)) {
    const std::string reason = recurrent_refusal(scene, node);
    return reason.empty() ? rule->refusal(architecture, node) : reason;
  }
  if (node.is(ops::MaxPool) && scene.readers.is_used(node.output(1)))
    return "the overlay does not give the indices of maxima";
  if (!node.is(ops::Convert) && (node.inputs[0].type() != f32 || node.output().type() != f32)) {
    return fmt::format("the overlay computes in FP16, and not in {}", to_string(node.inputs[0].type()));
  }
  // An elementwise op may have its constant first.
  const bool is_second =
      node.inputs[0].known() && node.inputs.size() == 2 && !node.inputs[1].known() && node.inputs[1].type() == f32;
  const auto check = architecture.has_permute && takes_any_arrangement(node) ? elements_refusal : tensor_refusal;
  const std::string reason =
      first_reason({node.is(ops::Concat) ? "" : check(node.inputs[is_second ? 1 : 0]), check(node.output())});
  return reason.empty() ? rule->refusal(architecture, node) : reason;
}

std::string tensor_refusal(Value value) {
  if (value.rank() < 2 || value.rank() > 4) {
    return fmt::format("the overlay holds tensors of 2 to 4 axes, and not of {}", value.rank());
  }
  if (!value.shape()[1].known()) return "the number of channels is unknown";
  return elements_refusal(value);
}

std::string constant_refusal(Value value, std::string_view what, double limit) {
  if (!value.known()) return fmt::format("{} must be constant", what);
  const auto are_within = [&] {
    const Tensor floats = value.known().converted(f32);
    // Counting them all is done in vectors, and stopping at the first is not.
    const auto is_within = [bound = static_cast<float>(limit)](float element) { return std::abs(element) <= bound; };
    return std::ranges::count_if(floats.data<float>(), is_within) == std::ssize(floats.data<float>());
  };
  if (scan_once(value.known(), fmt::format("within {}", limit), are_within)) return "";
  return fmt::format("{} must be finite, and at most {:g} in size", what, limit);
}

std::string block_refusal(bool is_built, std::string_view block) {
  return is_built ? "" : fmt::format("this image has no {} block", block);
}

std::string window_refusal(const Node& node) {
  Window window;
  try {
    window = planar_window(node);
  } catch (const Error&) {
    return "its window is too large for the overlay";
  }
  for (std::size_t axis = 0; axis < 2; ++axis) {
    if (std::max({axis_of(window, axis).span(), window.strides[axis], window.dilations[axis],
                  std::abs(window.pads_begin[axis]), std::abs(window.pads_end[axis])}) > longest_window) {
      return fmt::format("the overlay takes windows, strides and pads of up to {}", longest_window);
    }
  }
  return "";
}

std::string sum_refusal(const Architecture& architecture, std::int64_t steps, std::int64_t window_words) {
  const std::int64_t slots = longest_sum(architecture);
  if (steps > most_pieces * slots) {
    return fmt::format("each sum takes {} steps, and this image does up to {}", steps, most_pieces * slots);
  }
  if (architecture.has_eltwise || (steps <= slots && window_words <= architecture.buffer_words / 2)) return "";
  return "its sums must be cut into pieces, and this image has no eltwise block to add them";
}

std::string first_reason(std::initializer_list<std::string> reasons) {
  const auto* found = std::ranges::find_if_not(reasons, &std::string::empty);
  return found != reasons.end() ? *found : "";
}

SizedOperands::SizedOperands(const Node& node) : attributes_(node.attributes), first_(node.inputs[0].info()) {
  for (std::size_t axis = 0; axis < first_.shape.size(); ++axis) {
    first_.shape[axis] = first_.shape[axis].value_or(axis == 0 ? 1 : longest_window);
  }
  for (const Value input : node.inputs) inputs_.push_back(&input.info());
  inputs_[0] = &first_;
}

Window planar_window(const Node& node) {
  Window window = resolve_window(*node.op, SizedOperands(node).get());
  if (window.kernel.size() == 1) {
    for (Ints* list : {&window.kernel, &window.strides, &window.dilations, &window.input, &window.output}) {
      list->insert(list->begin(), 1);
    }
    for (Ints* list : {&window.pads_begin, &window.pads_end}) list->insert(list->begin(), 0);
  }
  return window;
}

Axis axis_of(const Window& window, std::size_t axis) {
  return {window.output[axis], -window.pads_begin[axis], window.strides[axis], window.kernel[axis],
          window.dilations[axis]};
}

}  // namespace tercet::fpga

#pragma once

#include "plugins/fpga_dla/compiler/lowering/lowering.hpp"
#include "tercet/plugin/window.hpp"

namespace tercet::fpga {

/// How the overlay runs some ops.
struct Rule {
  std::vector<const Op*> ops;
  /// Sizes may be unknown, but its first input and its output are tensors that the overlay can hold.
  std::string (*refusal)(const Architecture&, const Node&);
  Held (*lower)(Lowering&, const Node&);
};

std::vector<Rule> convolution_rules();
std::vector<Rule> pooling_rules();
std::vector<Rule> pointwise_rules();
std::vector<Rule> movement_rules();
std::vector<Rule> permuting_rules();
std::vector<Rule> recurrent_rules();
/// Null if there is none.
const Rule* find_rule(const Op& op);

std::string refusal(const Scene& scene, const Node& node);

// Parts of refusals: each gives the reason, or nothing.

/// All that does not depend on the recurrent layers beside the node.
std::string own_refusal(const Scene& scene, const Node& node);
/// All that takes no look at a recurrent layer's weights.
std::string recurrent_refusal(const Scene& scene, const Node& node);

inline constexpr std::string_view mixes_images = "the overlay keeps the first axis, the images, as it is";

/// That the overlay cannot hold the value as features.
std::string tensor_refusal(Value value);
/// That the value is no constant, or has an element that is not finite or beyond `limit` in size.
std::string constant_refusal(Value value, std::string_view what, double limit);
std::string block_refusal(bool is_built, std::string_view block);
/// That a convolution or pool is past the limits of its window.
std::string window_refusal(const Node& node);
/// That a sum of so many steps over a window of so many words cannot be done.
std::string sum_refusal(const Architecture& architecture, std::int64_t steps, std::int64_t window_words);
/// The first that is not empty.
std::string first_reason(std::initializer_list<std::string> reasons);

/// The operands of a node, in which a typical size stands for each unknown one of the first.
class SizedOperands {
 public:
  explicit SizedOperands(const Node& node);
  SizedOperands(const SizedOperands&) = delete;
  SizedOperands& operator=(const SizedOperands&) = delete;

  Operands get() const { return {attributes_, inputs_}; }

 private:
  const Attributes& attributes_;
  TensorInfo first_;
  std::vector<const TensorInfo*> inputs_;
};

/// A node's window, with one row put before a single spatial axis.
Window planar_window(const Node& node);
Axis axis_of(const Window& window, std::size_t axis);

}  // namespace tercet::fpga

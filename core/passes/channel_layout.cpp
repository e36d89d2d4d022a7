#include "core/passes/channel_layout.hpp"

#include "core/passes/matching.hpp"

namespace tercet::passes {

std::optional<ChannelLayout> layout_of(const Node& node, Side side) {
  const bool is_matmul = node.is(ops::MatMul);
  if (!is_matmul && !is_one_of(node, convolution_ops())) return std::nullopt;
  const Tensor& weights = node.inputs[1].known();
  if (!weights || weights.type() != f32 || weights.size() == 0 || weights.shape().size() < 2) return std::nullopt;

  ChannelLayout layout;
  std::size_t first = 0;
  bool outputs_lead = is_one_of(node, {&ops::Convolution, &ops::GroupConvolution});
  if (is_matmul) {
    first = weights.shape().size() - 2;
    outputs_lead = node.attributes.flag("transpose_b");
    const std::int64_t rank = (side == Side::input ? node.inputs[0] : node.output()).rank();
    layout.axis = rank - (side == Side::input && rank > 1 && node.attributes.flag("transpose_a") ? 2 : 1);
  } else if (is_one_of(node, {&ops::GroupConvolution, &ops::GroupConvolutionBackpropData})) {
    first = 1;
    layout.groups = weights.shape()[0];
  }
  const std::size_t place = first + (outputs_lead == (side == Side::output) ? 0 : 1);
  layout.outer = element_count(std::span(weights.shape()).first(place)) / layout.groups;
  layout.channels = weights.shape()[place];
  layout.inner = element_count(std::span(weights.shape()).subspan(place + 1));
  return layout;
}

}  // namespace tercet::passes

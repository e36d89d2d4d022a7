#include "plugins/cpu/layers/kernels.hpp"
#include "plugins/cpu/layers/sliding_window.hpp"
#include "tercet/plugin/ops.hpp"

namespace tercet::cpu {

std::optional<Kernel> select_pooling(const Node& node, const Compilation& compilation) {
  if (node.output().type() != f32) return std::nullopt;
  if (node.is(ops::MaxPool) && !compilation.readers.is_used(node.output(1))) {
    return Kernel{[](Planner& planner) { plan_sliding_window(planner, "max_pool", {Combine::maximum}); }, true};
  }
  if (!node.is(ops::AvgPool)) return std::nullopt;
  const WindowFunction average{
      .combine = Combine::sum, .average = true, .count_pads = !node.attributes.flag("exclude-pad")};
  return Kernel{[average](Planner& planner) { plan_sliding_window(planner, "average_pool", average); }, true};
}

}  // namespace tercet::cpu

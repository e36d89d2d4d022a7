#include "plugins/cpu/layers/kernels.hpp"
#include "plugins/cpu/layers/sliding_window.hpp"
#include "tercet/plugin/ops.hpp"

namespace tercet::cpu {

std::optional<Kernel> select_pooling(const Node& node, const Compilation& compilation) {
  if (node.output().type() != f32) return std::nullopt;
  if (node.is(ops::MaxPool)) {
    const WindowFunction maximum{.combine = Combine::maximum, .indices = compilation.readers.is_used(node.output(1))};
    const Index axis = normalize_axis(node.attributes.integer("axis"), node.output().rank());
    if (maximum.indices && (node.output(1).type() != i64 || axis > 2)) return std::nullopt;
    return Kernel{[maximum](Planner& planner) { plan_sliding_window(planner, "max_pool", maximum); }, !maximum.indices};
  }
  if (!node.is(ops::AvgPool)) return std::nullopt;
  const WindowFunction average{
      .combine = Combine::sum, .average = true, .count_pads = !node.attributes.flag("exclude-pad")};
  return Kernel{[average](Planner& planner) { plan_sliding_window(planner, "average_pool", average); }, true};
}

}  // namespace tercet::cpu

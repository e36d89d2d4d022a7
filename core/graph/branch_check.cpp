#include "core/graph/branch_check.hpp"

#include "tercet/plugin/layer_builder.hpp"

namespace tercet {
namespace {

constexpr std::string_view name_ending = ", whose other branch does not fit the ranks of the model";

}  // namespace

Value add_branch_check(Graph& graph, const std::string& layer, Value condition, bool wanted) {
  const LayerBuilder build(graph, {layer + std::string(name_ending)});
  const Value place =
      build(ops::Select, {condition, build.integers({wanted ? 0 : 1}), build.integers({wanted ? 1 : 0})});
  return build.gather(build.integers({1}), place, 0);
}

bool is_branch_check(const Node& node) { return node.is(ops::Gather) && node.name().ends_with(name_ending); }

Value behind_check(Graph& graph, Value x, Value check) {
  const LayerBuilder build(graph, check.node->layers);
  const Value zero = build.integers({0});
  return build.squeeze(build(ops::Slice, {build.unsqueeze(x, {0}), zero, check, build.integers({1}), zero}), {0});
}

}  // namespace tercet

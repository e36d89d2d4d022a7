#include "core/passes/constant_folding.hpp"

#include <algorithm>

#include "core/graph/bodies.hpp"
#include "core/graph/kernel_steps.hpp"
#include "core/passes/bodies.hpp"
#include "core/passes/matching.hpp"
#include "core/support/budget.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/quantization.hpp"

namespace tercet::passes {
namespace {

/// A result may always have this many elements, and beyond that as many as its inputs together.
constexpr std::int64_t free_elements = 1 << 20;
/// Reference kernels are slow: a larger product is left to the device.
constexpr std::int64_t max_macs = 1 << 28;
/// Each sweep copies every node, and each level of bodies copies those below it a few times.
constexpr std::uint64_t max_copies = 200;

/// Any number of constants may lie in the same part of a file.
std::uint64_t count_distinct_bytes(std::vector<std::span<const std::byte>> regions) {
  std::ranges::sort(regions, {}, [](std::span<const std::byte> region) { return region.data(); });
  std::uint64_t count = 0;
  std::uintptr_t counted_to = 0;
  for (const std::span<const std::byte> region : regions) {
    const auto start = reinterpret_cast<std::uintptr_t>(region.data());
    const std::uintptr_t from = std::max(start, counted_to);
    counted_to = std::max(start + region.size(), counted_to);
    count += counted_to - from;
  }
  return count;
}

}  // namespace

std::vector<Tensor> fold(const Node& node, std::span<const Tensor> inputs) {
  if (!node.op->kernel || has_bodies(*node.op)) return {};
  std::vector<TensorInfo> infos;
  std::vector<const TensorInfo*> pointers;
  infos.reserve(inputs.size());
  std::int64_t input_elements = 0;
  for (const Tensor& input : inputs) {
    pointers.push_back(&infos.emplace_back(TensorInfo::of(input)));
    input_elements += static_cast<std::int64_t>(input.size());
  }
  if (!infos.empty() && holds_quantized_weights(*node.op, infos.front())) return {};
  const Operands operands{node.attributes, pointers};
  std::vector<TensorInfo> outputs;
  try {
    outputs = node.op->infer(operands, 0);
  } catch (...) {
    rethrow_with_context(describe_layer(node.name(), node.op->name));
  }

  const PartialShape& shape = outputs.front().shape;
  if (is_view(node)) return {inputs[0].reshaped(to_shape(shape))};
  if (element_count(shape).value_or(input_elements) > std::max(free_elements, input_elements)) return {};
  if (node.op->macs && node.op->macs(operands, shape).value_or(0) > max_macs) return {};
  if (!try_spend(Resource::folding, kernel_steps(*node.op, operands, outputs))) return {};
  return node.is(ops::Convert) ? std::vector{inputs[0].converted(node.output().type())} : evaluate(node, inputs);
}

Graph within_budget_for(const Graph& graph, const std::function<Graph()>& passes) {
  if (has_budget()) return passes();
  std::uint64_t nodes = 0;
  std::vector<std::span<const std::byte>> constants;
  for_all_nodes(graph, [&](const Node& node) {
    nodes += node.outputs.size();
    if (node.is(ops::Constant)) constants.emplace_back(node.output().known().bytes());
  });
  Budget budget{.bytes = unlimited};
  budget.nodes += max_copies * nodes;
  budget.folding += max_expansion * count_distinct_bytes(std::move(constants));
  budget.steps = 4 * budget.folding;
  Graph result;
  within_budget(budget, [&] { result = passes(); });
  return result;
}

}  // namespace tercet::passes

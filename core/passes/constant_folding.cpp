#include "core/passes/constant_folding.hpp"

#include "core/graph/bodies.hpp"
#include "core/passes/matching.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/quantization.hpp"

namespace tercet::passes {
namespace {

/// A result may always have this many elements, and beyond that as many as its inputs together.
constexpr std::int64_t free_elements = 1 << 20;
/// Reference kernels are slow: a larger product is left to the device.
constexpr std::int64_t max_macs = 1 << 28;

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
  PartialShape shape;
  try {
    shape = node.op->infer(operands, 0).front().shape;
  } catch (...) {
    rethrow_with_context(describe_layer(node.name(), node.op->name));
  }

  if (is_view(node)) return {inputs[0].reshaped(to_shape(shape))};
  if (node.is(ops::Convert)) return {inputs[0].converted(node.output().type())};
  if (element_count(shape).value_or(input_elements) > std::max(free_elements, input_elements)) return {};
  if (node.op->macs && node.op->macs(operands, shape).value_or(0) > max_macs) return {};
  return evaluate(node, inputs);
}

}  // namespace tercet::passes

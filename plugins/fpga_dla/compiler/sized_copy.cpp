#include "plugins/fpga_dla/compiler/sized_copy.hpp"

#include <algorithm>

#include "plugins/fpga_dla/compiler/lowering/lowering.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/ops.hpp"

namespace tercet::fpga {
namespace {

Value add_input(Graph& copy, const Node& input, Sizes sizes) {
  TensorInfo info = sizes.empty() ? input.outputs.front() : *sizes[input.output().id()];
  // The elements may be a request's, and a program outlives that.
  if (info.value) info.value = info.value.clone();
  return copy.add_input(input.layers, std::move(info));
}

bool is_known_or_empty(Value value) { return value.known() || (is_static(value.shape()) && is_empty(value)); }

std::vector<Tensor> evaluate(const Node& node, const std::vector<Value>& inputs) {
  std::vector<Tensor> operands(inputs.size());
  std::ranges::transform(inputs, operands.begin(), [](Value input) {
    return input.known() ? input.known() : Tensor(input.type(), to_shape(input.shape()));
  });
  try {
    return node.op->evaluate(node.attributes, operands);
  } catch (...) {
    rethrow_with_context(describe_layer(node.name(), node.op->name));
  }
}

}  // namespace

Graph sized_copy(const Graph& source, Sizes sizes) {
  Graph copy;
  // By the source's ids, in whose order the values are made.
  std::vector<Value> copies;
  const auto copy_of = [&](Value value) { return copies[value.id()]; };
  const auto became_known = [&](Value value) { return !value.known() && is_known_or_empty(copy_of(value)); };
  for (const Node* node : source.nodes()) {
    std::vector<Value> inputs(node->inputs.size());
    std::ranges::transform(node->inputs, inputs.begin(), copy_of);
    if (node->is(ops::Parameter)) {
      copies.push_back(add_input(copy, *node, sizes));
    } else if (std::ranges::all_of(inputs, is_known_or_empty) && std::ranges::any_of(node->inputs, became_known)) {
      for (const Tensor& result : evaluate(*node, inputs)) copies.push_back(copy.add_constant(result, node->layers));
    } else {
      const Node& added = copy.add_copy(*node, std::move(inputs));
      for (std::size_t port = 0; port < added.outputs.size(); ++port) copies.push_back(added.output(port));
    }
  }
  for (const GraphPort& output : source.outputs()) copy.add_output(output.names, copy_of(output.value));
  return copy;
}

}  // namespace tercet::fpga

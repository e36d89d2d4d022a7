#include "core/reference/interpreter.hpp"

#include <algorithm>

#include "core/graph/bodies.hpp"
#include "core/graph/kernel_operands.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet {
namespace {

Graph copy_of(const Graph& graph) {
  Graph copy;
  std::vector<Value> inputs;
  inputs.reserve(graph.inputs().size());
  for (const auto& [value, names] : graph.inputs()) inputs.push_back(copy.add_input(names, value.info()));
  for (const Value output : inline_body(copy, graph, inputs)) copy.add_output({output.node->name()}, output);
  return copy;
}

std::int64_t count_macs(const Node& node, std::span<const Tensor> inputs, const Tensor& output) {
  if (!node.op->macs) return 0;
  return node.op->macs(KernelOperands(node.attributes, inputs), to_partial(output.shape())).value();
}

}  // namespace

Interpreter::Interpreter(const Graph& graph, bool profiling)
    : graph_(copy_of(graph)), released_(graph.nodes().size()), profiling_(profiling) {
  const Readers readers(graph_);
  for (const Node* node : graph_.nodes()) {
    for (std::size_t port = 0; port < node->outputs.size(); ++port) {
      const Value value = node->output(port);
      if (readers.is_output(value)) continue;
      released_[(readers.of(value).empty() ? node : readers.of(value).back())->index].push_back(value.id());
    }
  }
}

std::vector<Tensor> Interpreter::run(const RunCall& call, std::vector<LayerCounter>& counters) const {
  using Clock = std::chrono::steady_clock;
  std::vector<Tensor> values(graph_.value_count());
  const auto tensor_of = [&](Value value) { return value.known() ? value.known() : values[value.id()]; };
  for (std::size_t input = 0; input < call.inputs.size(); ++input) {
    values[graph_.inputs()[input].value.id()] = call.inputs[input];
  }

  counters.clear();
  for (const Node* node : graph_.nodes()) {
    if (node->inputs.empty()) continue;
    call.throw_if_cancelled();
    const auto start = Clock::now();
    std::vector<Tensor> inputs(node->inputs.size());
    std::ranges::transform(node->inputs, inputs.begin(), tensor_of);
    try {
      std::ranges::move(node->op->evaluate(node->attributes, inputs), &values[node->first_value_id]);
    } catch (...) {
      rethrow_with_context(describe_layer(node->name(), node->op->name));
    }
    counters.push_back({.layers = node->layers,
                        .op = std::string(node->op->name),
                        .kernel = std::string(reference_kernel_name),
                        .macs = count_macs(*node, inputs, values[node->first_value_id]),
                        .time = profiling_ ? Clock::now() - start : Clock::duration()});
    for (const std::size_t id : released_[node->index]) values[id] = {};
  }

  std::vector<Tensor> outputs(graph_.outputs().size());
  std::ranges::transform(graph_.outputs(), outputs.begin(), tensor_of, &GraphPort::value);
  return outputs;
}

}  // namespace tercet

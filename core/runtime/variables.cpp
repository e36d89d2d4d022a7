#include "core/runtime/variables.hpp"

#include <algorithm>
#include <map>

#include "core/passes/graph_copy.hpp"
#include "tercet/plugin/control_flow.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/state.hpp"

namespace tercet {
namespace {

void require_fit(const Port& port, ElementType type, const PartialShape& shape) {
  if (type == port.type && compatible(shape, port.shape)) return;
  fail("variable '{}' holds {} {}, but is assigned {} {}", port.name(), to_string(port.type), to_string(port.shape),
       to_string(type), to_string(shape));
}

/// Adds the variable's two inputs, and gives what its ReadValue does.
Value add_variable(Graph& graph, const Node& read, Value first) {
  const Value held = graph.add_input({read.name()}, read.outputs.front());
  const Value is_unset = graph.add_input({read.name()}, {boolean});
  if (first.known()) return held;
  const auto giving = [](Value value) { return [value](BodyDraft& body) { return std::vector{body.capture(value)}; }; };
  return add_if(graph, read.layers, is_unset, giving(first), giving(held)).front();
}

}  // namespace

std::vector<Variable> expose_variables(Graph& graph) {
  if (std::ranges::none_of(graph.nodes(), [](const Node* node) { return is_state_op(*node->op); })) return {};
  passes::GraphCopy copy(graph);
  for (const GraphPort& input : graph.inputs()) copy.copy(*input.value.node);

  std::vector<Variable> variables;
  std::map<std::string, Value> values;
  std::map<std::string, Value> next_values;
  for (const Node* node : graph.nodes()) {
    if (!is_state_op(*node->op)) {
      if (!copy.image(node->output())) copy.copy(*node);
      continue;
    }
    const std::string& name = node->attributes.text("variable_id");
    Value value = copy.image(node->inputs.front());
    if (node->is(ops::Assign)) {
      next_values[name] = value;
    } else if (values.contains(name)) {
      value = values[name];
    } else {
      variables.push_back({{{name}, value.type(), node->output().shape()}, value.known()});
      value = values[name] = add_variable(copy.graph(), *node, value);
    }
    copy.bind(node->output(), value);
  }

  for (const GraphPort& output : graph.outputs()) {
    if (!is_assignment(output)) copy.graph().add_output(output.names, copy.image(output.value));
  }
  for (const auto& [port, first_value] : variables) {
    const Value next = next_values.try_emplace(port.name(), values[port.name()]).first->second;
    require_fit(port, next.type(), next.shape());
    copy.graph().add_output(port.names, next);
  }
  graph = std::move(copy.graph());
  return variables;
}

VariableValues::VariableValues(std::span<const Variable> variables) : variables_(variables), held_(variables.size()) {
  for (std::size_t index = 0; index < held_.size(); ++index) {
    held_[index].is_unset = Tensor(boolean, {});
    reset(index);
  }
}

Tensor VariableValues::get(std::size_t index) const {
  return held_[index].is_unset.data<bool>().front() ? Tensor() : held_[index].value.clone();
}

void VariableValues::set(std::size_t index, const Tensor& tensor) {
  held_[index].value = tensor.clone();
  held_[index].is_unset.data<bool>().front() = false;
}

void VariableValues::reset(std::size_t index) {
  const auto& [port, first_value] = variables_[index];
  if (first_value) return set(index, first_value);
  Shape shape(port.shape.size());
  std::ranges::transform(port.shape, shape.begin(), [](Dim size) { return size.value_or(0); });
  held_[index].value = Tensor(port.type, shape);
  held_[index].is_unset.data<bool>().front() = true;
}

void VariableValues::bind(std::span<Tensor> inputs, std::span<Tensor> outputs) const {
  for (std::size_t index = 0; index < held_.size(); ++index) {
    inputs[2 * index] = held_[index].value;
    inputs[2 * index + 1] = held_[index].is_unset;
    outputs[index] = held_[index].spare;
  }
}

void VariableValues::advance(std::span<const Tensor> outputs) {
  for (std::size_t index = 0; index < held_.size(); ++index) {
    if (outputs[index].shape() == held_[index].value.shape()) continue;
    require_fit(variables_[index].port, outputs[index].type(), to_partial(outputs[index].shape()));
  }
  for (std::size_t index = 0; index < held_.size(); ++index) {
    std::swap(held_[index].value, held_[index].spare);
    held_[index].value = outputs[index];
    held_[index].is_unset.data<bool>().front() = false;
  }
}

}  // namespace tercet

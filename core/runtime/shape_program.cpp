#include "core/runtime/shape_program.hpp"

#include <algorithm>

#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/ops.hpp"

namespace tercet {
namespace {

constexpr std::size_t small_constant = 1024;

/// By node: whether some size depends on the elements of one of its outputs.
std::vector<bool> find_size_sources(const Graph& part) {
  std::vector<bool> read(part.nodes().size());
  for (std::size_t index = read.size(); index-- > 0;) {
    const Node& node = *part.nodes()[index];
    const bool reads_all = node.op->sized_by_data || (read[index] && !node.is(ops::ShapeOf));
    for (std::size_t place = 0; place < node.inputs.size(); ++place) {
      if (reads_all || std::ranges::count(node.op->shape_inputs, place) != 0)
        read[node.inputs[place].node->index] = true;
    }
  }
  return read;
}

bool has_fixed_sizes(const Node& node) {
  return std::ranges::all_of(node.inputs, [](Value input) { return is_static(input.shape()); }) &&
         std::ranges::all_of(node.op->shape_inputs, [&](std::size_t place) {
           return place >= node.inputs.size() || node.inputs[place].known();
         });
}

}  // namespace

ShapeProgram::ShapeProgram(const Graph& part) : folded_(part.nodes().size()), fixed_(part.value_count()) {
  const std::vector<bool> size_source = find_size_sources(part);
  const auto is_known_per_plan = [&](Value value) {
    const Node& source = *value.node;
    return value.known() || folded_[source.index] || (source.is(ops::Parameter) && size_source[source.index]);
  };

  for (const Node* node : part.nodes()) {
    for (std::size_t port = 0; port < node->outputs.size(); ++port) {
      TensorInfo& info = fixed_[node->output(port).id()] = node->outputs[port];
      if (info.value.size() > small_constant && !size_source[node->index]) info.value = {};
    }
    if (node->is(ops::Parameter)) inputs_.push_back({node->output().id(), size_source[node->index]});
    if (node->inputs.empty()) continue;

    const bool folded = node->is(ops::ShapeOf) || std::ranges::all_of(node->inputs, is_known_per_plan);
    folded_[node->index] = folded;
    if (!folded && has_fixed_sizes(*node)) continue;
    Step step{node->op, node->attributes, {}, node->first_value_id, folded, node->name()};
    for (const Value input : node->inputs) {
      step.inputs.push_back(input.id());
      if (folded) fixed_[input.id()].value = input.known();
    }
    steps_.push_back(std::move(step));
  }
}

Sizing ShapeProgram::run(std::span<const Tensor> inputs) const {
  Sizing sizing{std::vector<const TensorInfo*>(fixed_.size()), std::vector<TensorInfo>(fixed_.size())};
  std::ranges::transform(fixed_, sizing.values.begin(), [](const TensorInfo& info) { return &info; });
  const auto store = [&](std::size_t id, TensorInfo info) {
    sizing.values[id] = &(sizing.storage[id] = std::move(info));
  };

  for (std::size_t index = 0; index < inputs.size(); ++index) {
    const Tensor& input = inputs[index];
    // The copy keeps a plan from sharing memory that the caller will change.
    store(inputs_[index].id,
          {input.type(), to_partial(input.shape()), reads_elements(index) ? input.clone() : Tensor()});
  }

  std::vector<const TensorInfo*> operands;
  for (const Step& step : steps_) {
    operands.clear();
    for (const std::size_t id : step.inputs) operands.push_back(sizing.values[id]);
    try {
      std::size_t id = step.first_output;
      for (TensorInfo& output : step.op->infer({step.attributes, operands}, step.folded ? max_elements : -1)) {
        if (!is_static(output.shape) || !compatible(output.shape, fixed_[id].shape)) {
          fail("its output has shape {}, but was compiled for {}", to_string(output.shape),
               to_string(fixed_[id].shape));
        }
        store(id++, std::move(output));
      }
    } catch (...) {
      rethrow_with_context(describe_layer(step.name, step.op->name));
    }
  }
  return sizing;
}

}  // namespace tercet

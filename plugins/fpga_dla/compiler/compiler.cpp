#include "plugins/fpga_dla/compiler/compiler.hpp"

#include <algorithm>
#include <mutex>

#include "plugins/fpga_dla/compiler/lowering/lowering.hpp"
#include "plugins/fpga_dla/compiler/scheduling/schedule.hpp"
#include "tercet/plugin/ops.hpp"

namespace tercet::fpga {
namespace {

/// The copy shares the constants' elements. With `sizes`, its inputs have those sizes.
Graph copy_of(const Graph& source, Sizes sizes = {}) {
  Graph copy;
  const auto image_of = [&](Value value) { return copy.nodes()[value.node->index]->output(value.port); };
  for (const Node* node : source.nodes()) {
    if (node->is(ops::Parameter)) {
      TensorInfo info = sizes.empty() ? node->outputs.front() : *sizes[node->output().id()];
      // The elements may be a request's, and a program outlives that.
      if (info.value) info.value = info.value.clone();
      copy.add_input(node->layers, std::move(info));
      continue;
    }
    std::vector<Value> inputs(node->inputs.size());
    std::ranges::transform(node->inputs, inputs.begin(), image_of);
    copy.add_copy(*node, std::move(inputs));
  }
  for (const GraphPort& output : source.outputs()) copy.add_output(output.names, image_of(output.value));
  return copy;
}

/// Whether nothing that a program depends on is left for `Sizes` to tell.
bool has_one_program(const Graph& graph) {
  return std::ranges::all_of(graph.nodes(), [](const Node* node) {
    const auto is_told = [&](std::size_t place) { return place >= node->inputs.size() || node->inputs[place].known(); };
    return std::ranges::all_of(node->outputs, is_static, &TensorInfo::shape) &&
           std::ranges::all_of(node->op->shape_inputs, is_told);
  });
}

std::string key_of(const Graph& graph, Sizes sizes) {
  std::string key;
  for (const GraphPort& input : graph.inputs()) {
    const TensorInfo& info = *sizes[input.value.id()];
    key += to_string(info.shape);
    key.append(reinterpret_cast<const char*>(info.value.bytes().data()), info.value.bytes().size());
  }
  return key;
}

}  // namespace

struct Network::State {
  Architecture architecture;
  WeightPacker packer{architecture};
  /// If there is one, the source weights are not kept.
  std::shared_ptr<const Program> only_program;

  Graph graph;
  std::mutex mutex;
  std::map<std::string, std::weak_ptr<const Program>> programs;
};

Network::Network(const Architecture& architecture, const Graph& graph) : state_(std::make_unique<State>()) {
  state_->architecture = architecture;
  if (has_one_program(graph)) {
    WeightPacker packer(architecture);
    state_->only_program = std::make_shared<const Program>(schedule(architecture, lower(architecture, graph), packer));
  } else {
    state_->graph = copy_of(graph);
  }
}

Network::~Network() = default;

std::shared_ptr<const Program> Network::program(Sizes sizes) const {
  if (state_->only_program) return state_->only_program;
  const std::scoped_lock lock(state_->mutex);
  std::erase_if(state_->programs, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<const Program>& known = state_->programs[key_of(state_->graph, sizes)];
  std::shared_ptr<const Program> program = known.lock();
  if (!program) {
    state_->packer.forget_unused();
    const LoweredGraph lowered = lower(state_->architecture, copy_of(state_->graph, sizes));
    known = program = std::make_shared<const Program>(schedule(state_->architecture, lowered, state_->packer));
  }
  return program;
}

}  // namespace tercet::fpga

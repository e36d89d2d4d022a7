#include "plugins/fpga_dla/compiler/compiler.hpp"

#include <algorithm>
#include <mutex>

#include "plugins/fpga_dla/compiler/lowering/lowering.hpp"
#include "plugins/fpga_dla/compiler/scheduling/schedule.hpp"
#include "plugins/fpga_dla/compiler/sized_copy.hpp"

namespace tercet::fpga {
namespace {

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
    state_->graph = sized_copy(graph, {});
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
    const LoweredGraph lowered = lower(state_->architecture, sized_copy(state_->graph, sizes));
    known = program = std::make_shared<const Program>(schedule(state_->architecture, lowered, state_->packer));
  }
  return program;
}

}  // namespace tercet::fpga

#include "core/runtime/graph_stage.hpp"

#include <algorithm>

#include "core/reference/reference_device.hpp"

namespace tercet {
namespace {

struct Step {
  PlacedStage placed;
  std::vector<std::size_t> input_slots;
  std::vector<std::size_t> output_slots;
};

class GraphRunner final : public StageRunner {
 public:
  GraphRunner(std::span<const Step> steps, std::size_t slot_count) : slots_(slot_count) {
    for (const Step& step : steps) {
      states_.push_back({&step, step.placed.stage->create_runner(), std::vector<Tensor>(step.input_slots.size()),
                         std::vector<Tensor>(step.output_slots.size())});
    }
  }

  void run(std::span<const Tensor> inputs, std::span<Tensor> outputs, const std::atomic<bool>& cancelled) override {
    const std::size_t port_count = inputs.size() + outputs.size();
    const auto written = [&](std::size_t slot) -> Tensor& {
      return slot < port_count ? outputs[slot - inputs.size()] : slots_[slot];
    };
    const auto read = [&](std::size_t slot) -> const Tensor& {
      return slot < inputs.size() ? inputs[slot] : written(slot);
    };
    for (State& state : states_) {
      const auto& [placed, input_slots, output_slots] = *state.step;
      std::ranges::transform(input_slots, state.inputs.begin(), read);
      std::ranges::transform(output_slots, state.outputs.begin(), read);
      const auto run_stage = [&state, &cancelled] { state.runner->run(state.inputs, state.outputs, cancelled); };
      if (placed.streams) {
        placed.streams->run(run_stage, cancelled);
      } else {
        run_stage();
      }
      for (std::size_t port = 0; port < output_slots.size(); ++port) {
        written(output_slots[port]) = state.outputs[port];
      }
    }
  }

  std::vector<LayerCounter> counters() const override {
    std::vector<LayerCounter> all;
    for (const State& state : states_) {
      for (LayerCounter& counter : state.runner->counters()) {
        if (!state.step->placed.device.empty()) counter.device = state.step->placed.device;
        all.push_back(std::move(counter));
      }
    }
    return all;
  }

 private:
  struct State {
    const Step* step;
    std::unique_ptr<StageRunner> runner;
    std::vector<Tensor> inputs;
    std::vector<Tensor> outputs;
  };

  /// Only those that pass between parts are used: the graph's ports are the caller's.
  std::vector<Tensor> slots_;
  std::vector<State> states_;
};

class GraphStage final : public Stage {
 public:
  GraphStage(std::vector<Step> steps, std::size_t slot_count) : steps_(std::move(steps)), slot_count_(slot_count) {}

  std::unique_ptr<StageRunner> create_runner() const override {
    return std::make_unique<GraphRunner>(steps_, slot_count_);
  }

 private:
  std::vector<Step> steps_;
  std::size_t slot_count_;
};

PlacedStage compile_part(const Part& part, const DeviceCompiler& compile, const CompileOptions& options) {
  if (part.member != Target::host) return compile(part);
  if (part.bodies.empty()) return {compile_host_stage(part.graph, options), std::string(reference_device_name)};
  std::vector<std::unique_ptr<Stage>> bodies;
  bodies.reserve(part.bodies.size());
  for (const Partition& body : part.bodies) bodies.push_back(compile_graph_stage(body, compile, options));
  return {make_control_stage(part.graph, std::move(bodies), options.profiling)};
}

}  // namespace

std::unique_ptr<Stage> compile_graph_stage(const Partition& partition, const DeviceCompiler& compile,
                                           const CompileOptions& options) {
  std::vector<Step> steps;
  steps.reserve(partition.parts.size());
  for (const Part& part : partition.parts) {
    steps.push_back({compile_part(part, compile, options), part.input_slots, part.output_slots});
  }
  return std::make_unique<GraphStage>(std::move(steps), partition.slot_count);
}

}  // namespace tercet

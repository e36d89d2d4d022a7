#include "plugins/fpga_dla/runtime/executable.hpp"

#include <fmt/format.h>
#include <tbb/task_arena.h>

#include <algorithm>
#include <cmath>

#include "plugins/fpga_dla/compiler/compiler.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet::fpga {
namespace {

/// For each input, how a message about one of its values starts: with the first layer that reads it.
std::vector<std::string> describe_inputs(const Graph& graph) {
  std::vector<const Node*> first_readers(graph.nodes().size());
  for (const Node* node : graph.nodes()) {
    for (const Value input : node->inputs) {
      if (first_readers[input.node->index] == nullptr) first_readers[input.node->index] = node;
    }
  }
  std::vector<std::string> descriptions;
  for (const GraphPort& input : graph.inputs()) {
    const Node* const reader = first_readers[input.value.node->index];
    descriptions.push_back((reader != nullptr ? fmt::format("layer '{}': ", reader->name()) : "") +
                           fmt::format("input '{}'", input.names.front()));
  }
  return descriptions;
}

class FpgaExecutable final : public Executable {
 public:
  FpgaExecutable(Overlay target, const Graph& graph, const CompileOptions& options)
      : overlay(std::move(target)),
        network(overlay.configuration.architecture, graph),
        input_descriptions(describe_inputs(graph)),
        threads(options.threads),
        profiling(options.profiling) {}

  std::unique_ptr<Context> create_context() const override;

  const Overlay overlay;
  const Network network;
  const std::vector<std::string> input_descriptions;
  const int threads;
  const bool profiling;
};

/// What the plans of one request share.
struct Workspace {
  /// For the emulator. One job runs at a time, so it may use the threads of all streams.
  tbb::task_arena arena;
  std::vector<Transfer> inputs{};
  std::vector<Transfer> outputs{};
};

class FpgaPlan final : public Plan {
 public:
  FpgaPlan(const FpgaExecutable& executable, Workspace& workspace, Sizes sizes)
      : executable_(executable),
        architecture_(executable.overlay.configuration.architecture),
        workspace_(workspace),
        program_(executable.network.program(sizes)),
        counters_(architecture_, *program_) {}

  void run(const RunCall& call) override {
    if (!program_->instructions.empty()) run_job(call);
    for (std::size_t port = 0; port < call.outputs.size(); ++port) {
      const ProgramOutput& source = program_->outputs[port];
      const Tensor& output = call.outputs[port];
      if (source.layout) {
        const Tensor wide = output.type() == f32 ? output : Tensor(f32, output.shape());
        unpack(workspace_.outputs[port], *source.layout, architecture_.c_vec, wide.data<float>());
        if (output.type() != f32) std::ranges::copy(wide.converted(output.type()).bytes(), output.bytes().begin());
      } else if (output.size() > 0) {
        std::ranges::copy((source.input ? call.inputs[*source.input] : source.constant).bytes(),
                          output.bytes().begin());
      }
    }
  }

  std::vector<LayerCounter> counters() const override {
    std::vector<LayerCounter> counters;
    for (std::size_t index = 0; index < program_->passes.size(); ++index) {
      const Pass& pass = program_->passes[index];
      const Cost& count = counters_.counts()[index];
      const double nanoseconds = 1000 * static_cast<double>(count.cycles) / architecture_.clock_mhz;
      counters.push_back({.layers = pass.layers,
                          .op = pass.op,
                          .kernel = pass.kernel,
                          .macs = pass.macs,
                          .time = std::chrono::nanoseconds(executable_.profiling ? std::llround(nanoseconds) : 0),
                          .overlay = {{.image = architecture_.name,
                                       .cycles = count.cycles,
                                       .cycles_from = executable_.overlay.cycles_from,
                                       .dram_bytes = count.bus_words * architecture_.bus_bytes,
                                       .multipliers = architecture_.multipliers(),
                                       .clock_mhz = architecture_.clock_mhz,
                                       .weight_bytes = counters_.weight_bytes(index)}}});
    }
    return counters;
  }

  /// With its share of the device's memory, which a simulated device takes from the host's.
  std::size_t bytes() const override {
    return program_->instructions.size() * sizeof(Instruction) + program_->image_bytes + program_->data_bytes;
  }

 private:
  void run_job(const RunCall& call) {
    for (const auto& [port, steps] : program_->full_lengths) {
      for (const std::int64_t length : to_integers(call.inputs[port])) {
        if (length == steps) continue;
        fail("{}: a sequence has length {}, but on the overlay it must take all {} steps",
             executable_.input_descriptions[port], length, steps);
      }
    }
    workspace_.inputs.resize(program_->inputs.size());
    for (std::size_t index = 0; index < program_->inputs.size(); ++index) {
      const auto& [port, layout] = program_->inputs[index];
      try {
        pack(call.inputs[port].converted(f32).data<float>(), layout, architecture_, workspace_.inputs[index]);
      } catch (...) {
        rethrow_with_context(executable_.input_descriptions[port]);
      }
    }
    workspace_.outputs.resize(program_->outputs.size());
    for (std::size_t port = 0; port < program_->outputs.size(); ++port) {
      const std::optional<Layout>& layout = program_->outputs[port].layout;
      if (layout) {
        workspace_.outputs[port].prepare(*layout);
      } else {
        workspace_.outputs[port] = {};
      }
    }
    const Job job{program_, workspace_.inputs, workspace_.outputs, counters_, call.cancelled};
    workspace_.arena.execute([&] { executable_.overlay.fabric->run(executable_.overlay.configuration, job); });
  }

  const FpgaExecutable& executable_;
  const Architecture& architecture_;
  Workspace& workspace_;
  std::shared_ptr<const Program> program_;
  PassCounters counters_;
};

class FpgaContext final : public Context {
 public:
  explicit FpgaContext(const FpgaExecutable& executable)
      : executable_(executable), workspace_{tbb::task_arena(executable.threads)} {}

  std::unique_ptr<Plan> plan(Sizes sizes) override {
    return std::make_unique<FpgaPlan>(executable_, workspace_, sizes);
  }

 private:
  const FpgaExecutable& executable_;
  Workspace workspace_;
};

std::unique_ptr<Context> FpgaExecutable::create_context() const { return std::make_unique<FpgaContext>(*this); }

}  // namespace

std::unique_ptr<Executable> make_executable(Overlay overlay, const Graph& graph, const CompileOptions& options) {
  return std::make_unique<FpgaExecutable>(std::move(overlay), graph, options);
}

}  // namespace tercet::fpga

#include "plugins/cpu/executable.hpp"

#include <algorithm>
#include <chrono>

#include "plugins/cpu/network.hpp"
#include "plugins/cpu/planner.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/memory.hpp"

namespace tercet::cpu {
namespace {

using Clock = std::chrono::steady_clock;

/// What all plans of one request share.
struct Workspace {
  Workers workers;
  bool profiling;
  std::shared_ptr<std::byte> memory{};
  std::size_t capacity = 0;

  std::byte* reserve(std::size_t bytes) {
    if (bytes > capacity) {
      // Sizes that creep up, as a decoder's do, would otherwise move it each time. Untouched pages cost nothing.
      const std::size_t wanted = memory ? 2 * bytes : bytes;
      memory.reset();
      capacity = 0;
      memory = allocate_memory(wanted);
      capacity = wanted;
    }
    return memory.get();
  }
};

/// The memory that a request faults in when it is made. A fresh page can take a millisecond for each megabyte in a
/// virtual machine, which would stall the first request of a larger size. Tied to the weights, it adds little to them.
std::size_t memory_to_warm(const Graph& graph) {
  constexpr std::size_t most = std::size_t{16} << 20U;
  if (std::ranges::all_of(graph.inputs(), [](const GraphPort& input) { return is_static(input.value.shape()); }))
    return 0;
  std::size_t weight_bytes = 0;
  for (const Node* node : graph.nodes()) weight_bytes += node->output().known().bytes().size();
  return std::min(weight_bytes / 4, most);
}

std::string_view op_name(const Layer& layer) { return layer.op != nullptr ? layer.op->name : "Result"; }

class CpuPlan final : public Plan {
 public:
  CpuPlan(Schedule schedule, Workspace& workspace)
      : schedule_(std::move(schedule)), workspace_(workspace), times_(schedule_.steps.size()) {}

  void run(const RunCall& call) override {
    const Workers::Shift shift(workspace_.workers);
    Frame frame = bind(call);
    if (workspace_.profiling) std::ranges::fill(times_, Clock::duration());
    for (std::size_t index = 0; index < schedule_.steps.size(); ++index) {
      const Step& step = schedule_.steps[index];
      if (!step.run) continue;
      call.throw_if_cancelled();
      const Clock::time_point start = workspace_.profiling ? Clock::now() : Clock::time_point();
      if (workspace_.profiling) frame.times = &times_[index];
      try {
        step.run(frame);
      } catch (...) {
        rethrow_with_context(describe_layer(step.layer->names.front(), op_name(*step.layer)));
      }
      if (workspace_.profiling) times_[index] += Clock::now() - start;
    }
  }

  std::vector<LayerCounter> counters() const override {
    std::vector<LayerCounter> all;
    all.reserve(times_.size());
    for (const Step& step : schedule_.steps) {
      all.push_back({step.layer->names,
                     std::string(op_name(*step.layer)),
                     std::string(step.kernel) + name_suffix(step.arithmetic),
                     {},
                     step.macs,
                     times_[all.size()]});
    }
    return all;
  }

  std::size_t bytes() const override { return schedule_.table_bytes; }

 private:
  Frame bind(const RunCall& call) {
    const std::size_t scratch_bytes = schedule_.scratch_bytes * workspace_.workers.count();
    std::byte* const memory = workspace_.reserve(scratch_bytes + schedule_.arena.bytes);
    std::vector<std::byte*>& buffers = schedule_.buffers;
    for (std::size_t index = 0; index < schedule_.arena_buffers.size(); ++index) {
      buffers[schedule_.arena_buffers[index]] = memory + scratch_bytes + schedule_.arena.offsets[index];
    }
    auto port = buffers.begin();
    for (const Tensor& input : call.inputs) *port++ = input.bytes().data();
    for (const Tensor& output : call.outputs) *port++ = output.bytes().data();
    return {buffers.data(), memory, schedule_.scratch_bytes, workspace_.workers};
  }

  Schedule schedule_;
  Workspace& workspace_;
  std::vector<Clock::duration> times_;
};

class CpuContext final : public Context {
 public:
  CpuContext(const Network& network, const CompileOptions& options, std::size_t warm_bytes)
      : network_(network), workspace_{Workers(options.threads / options.streams), options.profiling} {
    std::fill_n(workspace_.reserve(warm_bytes), warm_bytes, std::byte{});
  }

  std::unique_ptr<Plan> plan(Sizes sizes) override {
    return std::make_unique<CpuPlan>(Planner::plan(network_, sizes, workspace_.workers.count()), workspace_);
  }

 private:
  const Network& network_;
  Workspace workspace_;
};

class CpuExecutable final : public Executable {
 public:
  CpuExecutable(const Graph& graph, const CompileOptions& options, Store& store)
      : network_(compile_network(graph, options, store)), options_(options), warm_bytes_(memory_to_warm(graph)) {}

  std::unique_ptr<Context> create_context() const override {
    return std::make_unique<CpuContext>(network_, options_, warm_bytes_);
  }

 private:
  Network network_;
  CompileOptions options_;
  std::size_t warm_bytes_;
};

}  // namespace

std::unique_ptr<Executable> make_executable(const Graph& graph, const CompileOptions& options, Store& store) {
  return std::make_unique<CpuExecutable>(graph, options, store);
}

}  // namespace tercet::cpu

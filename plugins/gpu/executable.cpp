#include "plugins/gpu/executable.hpp"

#include <algorithm>

#include "plugins/gpu/planner.hpp"
#include "plugins/gpu/runner.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/parallel.hpp"

namespace tercet::gpu {
namespace {

constexpr int runs_per_trial = 5;

void build_programs(const Network& network, const Compilation& compilation, Store& store, int threads) {
  const Settings& settings = compilation.settings;
  const CardFacts& facts = compilation.card.facts();
  const std::vector<Program*> programs(network.programs.begin(), network.programs.end());
  for (std::size_t index = 0; index < programs.size() && !settings.dump.empty(); ++index) {
    const Source& source = programs[index]->source();
    settings.write_dump(std::to_string(index) + '_' + std::string(source.files.back()), source.text());
  }
  // Another maker's compiler may abort on PTX.
  if (settings.tensor_cores == TensorCores::ptx && !facts.driver.starts_with("NVIDIA")) {
    fail("TERCET_GPU_TENSOR_CORES=ptx needs NVIDIA's driver, and {} has {}", facts.name, facts.driver);
  }
  for_ranges(std::ssize(programs), threads > 1 ? 1 : std::ssize(programs), [&](Index begin, Index end) {
    for (Index index = begin; index < end; ++index) programs[index]->build(store);
  });
}

/// Empty unless all sizes are known.
std::vector<const TensorInfo*> known_sizes(const Graph& graph) {
  std::vector<const TensorInfo*> sizes;
  for (const Node* node : graph.nodes()) {
    for (const std::size_t place : node->op->shape_inputs) {
      if (place < node->inputs.size() && !node->inputs[place].known()) return {};
    }
    for (const TensorInfo& output : node->outputs) {
      if (!is_static(output.shape)) return {};
      sizes.push_back(&output);
    }
  }
  return sizes;
}

/// The least time of each layer in a few runs, with the cost of its launches.
std::map<const Layer*, double> time_layers(Runner& runner, double launch_seconds) {
  std::map<const Layer*, double> least;
  for (int run = 0; run < runs_per_trial; ++run) {
    std::map<const Layer*, double> seconds;
    const auto times = runner.time_steps();
    for (std::size_t step = 0; step < times.size(); ++step) {
      seconds[runner.schedule().steps[step].layer] +=
          std::chrono::duration<double>(times[step]).count() + launch_seconds;
    }
    for (const auto& [layer, time] : seconds) least[layer] = run == 0 ? time : std::min(least[layer], time);
  }
  return least;
}

/// Each trial runs the whole network with every product on its next choice, so that a layer is timed with its own
/// links and with the caches as it will find them.
void tune(const Graph& graph, const Compilation& given, int threads) {
  const std::vector<const TensorInfo*> sizes = known_sizes(graph);
  if (sizes.empty()) return;
  Store nowhere;
  Constants constants(given.card, nowhere);
  const Compilation compilation{given.card, given.settings, given.stored, given.model, given.chooser, constants};
  Workspace workspace(given.card, given.settings, true, false);
  Chooser& chooser = given.chooser;
  std::map<std::string, std::pair<double, Choice>> best;
  for (chooser.trial = 0; chooser.trial < std::max<std::size_t>(chooser.most_choices, 1); ++*chooser.trial) {
    const Network network = compile_network(graph, compilation);
    build_programs(network, given, nowhere, threads);
    Runner runner(Planner::plan(network, sizes, given.card), workspace);
    std::map<std::string, std::pair<double, Choice>> totals;
    for (const auto& [layer, seconds] : time_layers(runner, given.model.launch_seconds())) {
      if (!layer->decision) continue;
      auto& [total, choice] = totals[layer->decision->problem];
      total += seconds;
      choice = layer->decision->choice;
    }
    for (const auto& [problem, result] : totals) {
      if (!best.contains(problem) || result.first < best[problem].first) best[problem] = result;
    }
  }
  chooser.trial.reset();
  for (const auto& [problem, result] : best) chooser.remember({problem, result.second});
}

class GpuContext final : public Context {
 public:
  GpuContext(const Network& network, Card& card, const Settings& settings, const CompileOptions& options)
      : network_(network), workspace_(card, settings, options.profiling, options.threads > options.streams) {}

  std::unique_ptr<Plan> plan(Sizes sizes) override {
    return std::make_unique<Runner>(Planner::plan(network_, sizes, workspace_.card), workspace_);
  }

 private:
  const Network& network_;
  Workspace workspace_;
};

class GpuExecutable final : public Executable {
 public:
  GpuExecutable(Card& card, const Graph& graph, const CompileOptions& options, Store& store)
      : card_(card),
        options_(options),
        model_(card.facts(), options.precision == Precision::f16, settings_.tensor_cores) {
    const ElementType stored = options.precision == Precision::f16 ? f16 : f32;
    Chooser chooser(model_, settings_, store, std::string(to_string(stored)) + ' ' + model_.tiles().back()->name());
    Constants constants(card, store);
    const Compilation compilation{card, settings_, stored, model_, chooser, constants};
    if (options.tune && !chooser.forced()) tune(graph, compilation, options.threads);
    network_ = compile_network(graph, compilation);
    build_programs(network_, compilation, store, options.threads);
  }

  std::unique_ptr<Context> create_context() const override {
    return std::make_unique<GpuContext>(network_, card_, settings_, options_);
  }

 private:
  Card& card_;
  CompileOptions options_;
  Settings settings_ = Settings::from_environment();
  TileModel model_;
  Network network_;
};

}  // namespace

std::unique_ptr<Executable> make_executable(Card& card, const Graph& graph, const CompileOptions& options,
                                            Store& store) {
  return std::make_unique<GpuExecutable>(card, graph, options, store);
}

}  // namespace tercet::gpu

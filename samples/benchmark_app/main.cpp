#include <fmt/format.h>

#include "samples/benchmark_app/printing.hpp"
#include "samples/benchmark_app/reports.hpp"
#include "tercet/error.hpp"
#include "tools/common/model_loader.hpp"
#include "tools/common/output_files.hpp"
#include "tools/common/terminal.hpp"
#include "tools/common/text.hpp"

namespace tercet::apps {
namespace {

/// Compiles for every device before any is timed, so that a wrong name shows at once.
std::vector<CompiledModel> compile_all(const Settings& settings, ModelLoader& loader,
                                       std::vector<Measurement>& results) {
  std::vector<CompiledModel> all;
  for (const auto& [compiled, compile_ms] : loader.compile()) {
    all.push_back(compiled);
    const int requests = settings.requests > 0 ? settings.requests : compiled.optimal_request_count();
    results.push_back(
        {compiled.device(), compiled.options(), settings.is_sync() ? 1 : requests, loader.read_ms, compile_ms});
    if (!compiled.device_reason().empty()) info(describe_choice(compiled));
    info(fmt::format("Compile model took {} ms for {}{}", format_milliseconds(compile_ms), compiled.device(),
                     compiled.was_precompiled() ? ", precompiled" : ""));
  }
  return all;
}

void print_workload(const Workload& workload, const std::vector<Port>& inputs, const InputFiles& files) {
  for (std::size_t input = 0; input < inputs.size(); ++input) {
    if (!files.covers(input))
      info(fmt::format("Input '{}' has no file, and gets made-up values", inputs[input].name()));
  }
  if (workload.feeds.size() < files.run_count()) {
    info(fmt::format("Using the first {} of {} files", workload.feeds.size(), files.run_count()));
  }
  if (workload.shape_groups.size() == 1) info("Data shape: " + workload.shape_groups.front().name);
}

void prepare_reports(const Settings& settings, const std::vector<Port>& inputs) {
  std::error_code error;
  if (!settings.report_folder.empty()) create_directories(settings.report_folder, error);
  if (error) {
    throw Error(fmt::format("{}: cannot make the folder: {}", settings.report_folder.string(), error.message()));
  }
  check_outputs(report_paths(settings), settings.model, settings.compile.input_paths(settings.inputs, inputs));
}

void benchmark(const Settings& settings) {
  info(fmt::format("Tercet {}", version()));
  for (const std::string& note : settings.notes) info(note);
  std::vector<CompileJob> jobs;
  jobs.reserve(settings.devices.size());
  for (const std::string& device : settings.devices) jobs.push_back(settings.job(device));
  ModelLoader loader(settings.model, std::move(jobs));
  info(fmt::format("Read model took {} ms", format_milliseconds(loader.read_ms)));
  print(port_table(loader.inputs, loader.outputs).text(info_prefix));

  const InputFiles files(settings.inputs, loader.inputs);
  const bool only_compiles = settings.iterations == 0 && settings.seconds == 0;
  const Workload workload = only_compiles ? Workload() : make_workload(settings, loader.inputs, files);
  loader.set_samples(settings.compile.load_samples(settings.inputs, loader.inputs));
  std::vector<Measurement> results;
  const std::vector<CompiledModel> compiled = compile_all(settings, loader, results);
  if (only_compiles) return;
  prepare_reports(settings, loader.inputs);
  print_workload(workload, loader.inputs, files);

  for (std::size_t index = 0; index < results.size(); ++index) {
    Measurement& result = results[index];
    info(fmt::format("Measuring {}: hint {}, API {}, requests {}, streams {}, threads {}", result.device, settings.hint,
                     settings.api, result.requests, result.options.streams, result.options.threads));
    measure(settings, compiled[index], workload, result);
    print_measurement(settings, result);
  }
  if (results.size() > 1) print_comparison(results);
  write_reports(settings, results);
}

}  // namespace
}  // namespace tercet::apps

int main(int argc, char** argv) {
  using namespace tercet::apps;
  Settings settings;
  const auto run = [&settings] {
    settings.complete();
    benchmark(settings);
  };
  return run_program({"benchmark_app", "Measures a model's latency and throughput", settings.options(), run}, argc,
                     argv);
}

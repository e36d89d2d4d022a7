#include <fmt/format.h>

#include <atomic>
#include <optional>

#include "tercet/error.hpp"
#include "tools/commands.hpp"
#include "tools/common/clock.hpp"
#include "tools/common/model_loader.hpp"
#include "tools/common/output_files.hpp"
#include "tools/common/overlay_totals.hpp"
#include "tools/common/progress.hpp"
#include "tools/common/report.hpp"
#include "tools/common/text.hpp"
#include "tools/results.hpp"

namespace tercet::apps {
namespace {

/// What all runs leave.
struct Results {
  std::string text;
  /// Kept only if they are to be written.
  NamedTensors arrays;
  std::vector<Record> runs;
  double infer_ms = 0;
  std::vector<Record> last_counters;
  std::optional<OverlayTotals> overlay;
};

bool writes_npy(const RunOptions& options) { return extension_of(options.output) == ".npy"; }

void check_request(const RunOptions& options, const ModelLoader& model, const InputFiles& files) {
  std::vector<Port> missing;
  for (std::size_t input = 0; input < model.inputs.size(); ++input) {
    if (!files.covers(input)) missing.push_back(model.inputs[input]);
  }
  if (!missing.empty())
    throw Error(fmt::format("{}: -i gives no data for {}", options.model.path.string(), describe(missing)));

  if (const std::size_t arrays = model.outputs.size() * files.run_count(); writes_npy(options) && arrays != 1) {
    throw Error(fmt::format("{}: an .npy file holds one array, and there are {}; write an .npz",
                            options.output.string(), arrays));
  }
  std::vector<std::filesystem::path> inputs = options.compile.input_paths(options.inputs, model.inputs);
  inputs.push_back(options.labels);
  check_outputs({options.output, options.report}, options.model, inputs);
}

Results run_all(const RunOptions& options, const CompiledModel& compiled, const InputFiles& files,
                std::optional<TopClasses> classes) {
  const std::size_t count = files.run_count();
  std::atomic<std::size_t> run = 0;
  const std::function<double()> share = [&run, count] { return static_cast<double>(run) / count; };
  const Progress progress("Running", count > 1 ? share : nullptr);

  Results results;
  InferRequest request = compiled.create_infer_request();
  for (; run < count; ++run) {
    for (std::size_t input = 0; input < compiled.inputs().size(); ++input) {
      request.set_input(input, files.load(run, input, compiled.inputs()[input]));
    }
    const auto start = Clock::now();
    request.infer();
    const double infer_ms = milliseconds_since(start);
    const std::string name = files.run_name(run);
    results.infer_ms += infer_ms;
    results.runs.push_back({{"input", name}, {"infer_ms", infer_ms}});

    NamedTensors outputs;
    for (const Port& port : compiled.outputs()) outputs.emplace_back(port.name(), request.output(outputs.size()));
    if (classes) {
      classes->add(name, outputs);
    } else if (options.output.empty()) {
      results.text += count == 1 ? summarize(outputs) : fmt::format("{}\n{}\n", printable(name), summarize(outputs));
    }
    if (options.output.empty()) continue;
    for (const auto& [key, tensor] : outputs) {
      results.arrays.emplace_back(count == 1 ? key : fmt::format("{}/{}", run.load(), key), tensor.clone());
    }
  }
  if (classes) results.text = classes->text();
  const std::vector<LayerCounter> counters = request.counters();
  results.overlay = OverlayTotals::of(counters);
  for (const LayerCounter& counter : counters) results.last_counters.push_back(counter_record(counter));
  return results;
}

void write_files(const RunOptions& options, const NamedTensors& arrays, const Record& report) {
  OutputFiles files;
  if (writes_npy(options)) {
    const NpyFile array = to_npy(arrays.front().second);
    StagedFile& file = files.add(options.output);
    file.write(array.header);
    file.write(array.elements.bytes());
  } else if (!options.output.empty()) {
    write_npz(arrays, files.add(options.output));
  }
  if (!options.report.empty()) files.add(options.report).write(to_json(report));
  files.commit();
}

}  // namespace

void run(const RunOptions& options) {
  std::optional<TopClasses> classes;
  if (!options.labels.empty()) classes.emplace(options.labels, options.top);

  CompileJob job = options.compile.job(options.model, options.device);
  job.options.profiling = !options.report.empty();
  ModelLoader loader(options.model, {job});
  const InputFiles files(options.inputs, loader.inputs);
  check_request(options, loader, files);
  loader.set_samples(options.compile.load_samples(options.inputs, loader.inputs));
  const auto [compiled, compile_ms] = loader.compile().front();

  const Results results = run_all(options, compiled, files, std::move(classes));
  const std::string precision = arithmetic_name(compiled.options(), results.overlay);
  // Printing comes first: if it fails, no file is left.
  print(fmt::format("{}Ran {} on {} ({}) in {} ms\n", results.text,
                    files.run_count() == 1 ? "once" : fmt::format("{} times", files.run_count()), compiled.device(),
                    precision, format_milliseconds(results.infer_ms)));
  if (!compiled.device_reason().empty()) print_line(describe_choice(compiled));
  if (results.overlay) print_line(results.overlay->describe());
  Record report{{"model", options.model.path.string()},      {"device", compiled.device()},  {"precision", precision},
                {"threads", compiled.options().threads},     {"read_ms", loader.read_ms},    {"compile_ms", compile_ms},
                {"precompiled", compiled.was_precompiled()}, {"infer_ms", results.infer_ms}, {"runs", results.runs},
                {"counters", results.last_counters}};
  if (results.overlay) report.push_back({"fpga", results.overlay->record()});
  write_files(options, results.arrays, report);
}

}  // namespace tercet::apps

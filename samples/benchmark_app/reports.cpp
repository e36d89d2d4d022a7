#include "samples/benchmark_app/reports.hpp"

#include <fmt/format.h>

#include "samples/benchmark_app/page.hpp"
#include "samples/benchmark_app/printing.hpp"
#include "samples/benchmark_app/trace.hpp"
#include "tools/common/output_files.hpp"
#include "tools/common/report.hpp"

namespace tercet::apps {
namespace {

Record configuration(const Settings& settings, const Measurement& result) {
  return {{"topology", settings.model.path.string()},
          {"target device", result.device},
          {"API", settings.api},
          {"performance hint", settings.hint},
          {"precision", arithmetic_name(result.options, result.overlay)},
          {"batch size", result.frames / result.latency.count()},
          {"number of parallel infer requests", result.requests},
          {"number of streams", result.options.streams},
          {"number of threads", result.options.threads}};
}

Record execution_results(const Settings& settings, const Measurement& result, const Measurement& first) {
  const Samples& latency = result.latency;
  Record record{
      {"read model time (ms)", result.read_ms},
      {"compile model time (ms)", result.compile_ms},
      {"first inference time (ms)", result.first_ms()},
      {"total execution time (ms)", result.duration_ms},
      {"total number of iterations", latency.count()},
      {settings.percentile == 50 ? "latency (ms)" : fmt::format("latency ({} percentile) (ms)", settings.percentile),
       latency.percentile(settings.percentile)},
      {"avg latency", latency.mean()},
      {"min latency", latency.min()},
      {"max latency", latency.max()},
      {"throughput", result.frames_per_second()}};
  if (&result != &first) record.push_back({"error against the first device", error_against(result, first)});
  return record;
}

std::string main_report(const Settings& settings, const Measurement& result, const Measurement& first) {
  const bool json = settings.json_stats;
  Record report{{json ? "configuration_setup" : "Configuration setup", configuration(settings, result)},
                {json ? "execution_results" : "Execution results", execution_results(settings, result, first)}};
  if (result.overlay) report.push_back({"fpga", result.overlay->record()});
  if (result.shapes.size() > 1) {
    std::vector<Record> shapes;
    shapes.reserve(result.shapes.size());
    for (const auto& [name, first_ms, latency] : result.shapes) {
      shapes.push_back(
          {{"shape", name}, {"count", latency.count()}, {"first_ms", first_ms}, {"median_ms", latency.median()}});
    }
    report.push_back({json ? "data_shapes" : "Data shapes", shapes});
  }
  return json ? to_json(report) : to_csv(report);
}

std::string counters_report(const Settings& settings, const Measurement& result) {
  const bool detailed = settings.report_type == "detailed_counters";
  std::vector<Record> rows;
  if (detailed) {
    for (std::int64_t request = 0; request < std::ssize(result.last_counters); ++request) {
      for (const LayerCounter& counter : result.last_counters[request]) {
        rows.emplace_back(counter_record(counter)).push_back({"request", request});
      }
    }
  } else {
    for (const KernelTime& kernel : result.kernels.kernels()) {
      LayerCounter average = kernel.first;
      average.time = std::chrono::nanoseconds(static_cast<std::int64_t>(kernel.milliseconds.mean() * 1e6));
      rows.push_back(counter_record(average));
    }
  }
  if (!settings.json_stats) return to_csv(rows);
  return to_json({{"report_type", detailed ? "detailed" : "average"},
                  {detailed ? "detailed_performance" : "avg_performance", rows}});
}

}  // namespace

std::vector<std::filesystem::path> report_paths(const Settings& settings) {
  std::vector<std::filesystem::path> paths{settings.html, settings.trace};
  std::erase(paths, std::filesystem::path());
  if (settings.report_type.empty()) return paths;
  for (std::size_t number = 1; number <= settings.devices.size(); ++number) {
    const std::string ending = fmt::format("report{}.{}", settings.devices.size() > 1 ? fmt::format("_{}", number) : "",
                                           settings.json_stats ? "json" : "csv");
    paths.push_back(settings.report_folder / ("benchmark_" + ending));
    if (settings.reports_counters()) {
      paths.push_back(settings.report_folder / fmt::format("benchmark_{}_{}", settings.report_type, ending));
    }
  }
  return paths;
}

void write_reports(const Settings& settings, const std::vector<Measurement>& results) {
  const std::vector<std::filesystem::path> paths = report_paths(settings);
  if (paths.empty()) return;
  OutputFiles files;
  auto path = paths.begin();
  if (!settings.html.empty()) files.add(*path++).write(html_page(settings, results));
  if (!settings.trace.empty()) files.add(*path++).write(chrome_trace(results));
  for (const Measurement& result : results) {
    if (settings.report_type.empty()) break;
    files.add(*path++).write(main_report(settings, result, results.front()));
    if (settings.reports_counters()) files.add(*path++).write(counters_report(settings, result));
  }
  files.commit();
}

}  // namespace tercet::apps

#include "samples/benchmark_app/printing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tercet/plugin/relative_error.hpp"
#include "tools/common/terminal.hpp"
#include "tools/common/text.hpp"

namespace tercet::apps {
namespace {

constexpr std::size_t shown_layers = 3;

/// Time and work in one inference.
struct KernelTotal {
  std::string kernel;
  int calls = 0;
  double milliseconds = 0;
  double megaflop = 0;

  void add(double time, double gigaflops) {
    ++calls;
    milliseconds += time;
    megaflop += time * gigaflops;
  }
};

std::string format_share(double part, double whole) {
  return fmt::format("{:.1f}%", whole > 0 ? 100 * part / whole : 0);
}

void print_kernels(const KernelTimes& times, const std::optional<OverlayTotals>& overlay, bool slowest_first) {
  std::vector<KernelTotal> totals;
  KernelTotal all{"total"};
  for (const KernelTime& kernel : times.kernels()) {
    auto total = std::ranges::find(totals, kernel.first.kernel, &KernelTotal::kernel);
    if (total == totals.end()) total = totals.insert(total, {kernel.first.kernel});
    for (KernelTotal* sum : {&*total, &all})
      sum->add(times.milliseconds_per_inference(kernel), kernel.gigaflops.median());
  }
  std::ranges::sort(totals, std::greater(), &KernelTotal::milliseconds);
  totals.push_back(all);

  Table steps({">median ms", ">share", ">GFLOP/s", "kernel", "op", "layers"});
  std::vector<std::reference_wrapper<const KernelTime>> order(times.kernels().begin(), times.kernels().end());
  if (slowest_first) {
    std::ranges::stable_sort(order, std::greater(),
                             [&](const KernelTime& kernel) { return times.milliseconds_per_inference(kernel); });
  }
  for (const KernelTime& kernel : order) {
    steps.add({format_milliseconds(kernel.milliseconds.median()),
               format_share(times.milliseconds_per_inference(kernel), all.milliseconds),
               format_rate(kernel.gigaflops.median()), kernel.first.kernel, kernel.first.op,
               describe_layers(kernel.first.layers)});
  }
  info(slowest_first ? "Kernels, the slowest first:" : "Kernels, in order:");
  print(steps.text(info_prefix));

  Table by_kernel({">ms", ">share", ">GFLOP/s", ">calls", "kernel"});
  for (const KernelTotal& total : totals) {
    by_kernel.add({format_milliseconds(total.milliseconds), format_share(total.milliseconds, all.milliseconds),
                   format_rate(total.megaflop / total.milliseconds), std::to_string(total.calls), total.kernel});
  }
  info("Total by kernel:");
  print(by_kernel.text(info_prefix));
  if (overlay) {
    info(fmt::format("The times of the overlay's kernels are {} cycles at {:g} MHz.", overlay->source(),
                     overlay->clock_mhz));
  }
}

void print_shapes(const std::vector<ShapeTimes>& shapes) {
  Table table({"data shape", ">count", ">first ms", ">median ms", ">first - median"});
  for (const auto& [name, first_ms, latency] : shapes) {
    const bool timed = latency.count() > 0;
    table.add({name, std::to_string(latency.count()), format_milliseconds(first_ms),
               timed ? format_milliseconds(latency.median()) : "",
               timed ? format_milliseconds(first_ms - latency.median()) : ""});
  }
  print(table.text(info_prefix));
}

}  // namespace

void info(std::string_view line) { print_line(fmt::format("{}{}", info_prefix, line)); }

void print_measurement(const Settings& settings, const Measurement& result) {
  info(fmt::format("First inference took {} ms", format_milliseconds(result.first_ms())));
  if (settings.print_counters)
    print_kernels(result.kernels, result.overlay,
                  !settings.counter_order.empty() && settings.counter_order != "no_sort");
  if (result.shapes.size() > 1) print_shapes(result.shapes);

  if (result.overlay) info(result.overlay->describe());

  const Samples& latency = result.latency;
  const auto print_latency = [](const std::string& label, double milliseconds) {
    info(fmt::format("   {:<14} {} ms", label + ':', format_milliseconds(milliseconds)));
  };
  info(fmt::format("Execution Devices:['{}']", result.device));
  info(fmt::format("Count:            {} iterations", latency.count()));
  info(fmt::format("Duration:         {} ms", format_milliseconds(result.duration_ms)));
  info("Latency:");
  print_latency(settings.percentile == 50 ? "Median" : fmt::format("{} percentile", settings.percentile),
                latency.percentile(settings.percentile));
  print_latency("Average", latency.mean());
  print_latency("Min", latency.min());
  print_latency("Max", latency.max());
  info(fmt::format("Throughput:   {:.2f} FPS", result.frames_per_second()));
}

std::string describe_layers(std::vector<std::string> layers) {
  const std::size_t count = layers.size();
  layers.resize(std::min(count, shown_layers));
  return join(layers, ", ") + (count > shown_layers ? fmt::format(" and {} more", count - shown_layers) : "");
}

std::string format_rate(double gigaflops) { return gigaflops > 0 ? fmt::format("{:.1f}", gigaflops) : ""; }

std::vector<std::string> comparison_headings() {
  return {"device", "precision", ">load ms", ">first ms", ">median ms", ">p90 ms", ">p99 ms", ">FPS", ">error"};
}

std::vector<std::string> comparison_row(const Measurement& result, const Measurement& first) {
  return {result.device,
          arithmetic_name(result.options, result.overlay),
          format_milliseconds(result.read_ms + result.compile_ms),
          format_milliseconds(result.first_ms()),
          format_milliseconds(result.latency.median()),
          format_milliseconds(result.latency.percentile(90)),
          format_milliseconds(result.latency.percentile(99)),
          fmt::format("{:.2f}", result.frames_per_second()),
          &result == &first ? "-" : fmt::format("{:.1e}", error_against(result, first))};
}

void print_comparison(const std::vector<Measurement>& results) {
  Table table(comparison_headings());
  for (const Measurement& result : results) table.add(comparison_row(result, results.front()));
  info("Devices side by side; the error is relative L2, against the first:");
  print(table.text(info_prefix));
  for (const Measurement& result : results) {
    if (!result.overlay || result.overlay->cycles_from == "board") continue;
    info(
        fmt::format("The times of {} are this machine's, with no FPGA. {}", result.device, result.overlay->describe()));
  }
}

double error_against(const Measurement& result, const Measurement& reference) {
  double largest = 0;
  for (std::size_t output = 0; output < result.outputs.size(); ++output) {
    const double error = relative_error(result.outputs[output], reference.outputs[output]);
    if (error > largest || std::isnan(error)) largest = error;
  }
  return largest;
}

}  // namespace tercet::apps

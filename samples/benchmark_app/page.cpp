#include "samples/benchmark_app/page.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "samples/benchmark_app/printing.hpp"
#include "tools/common/terminal.hpp"
#include "tools/common/text.hpp"

namespace tercet::apps {
namespace {

constexpr std::string_view style = R"(
:root { color-scheme: light dark; --line: #8884 }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 68rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.5rem; overflow-wrap: anywhere } h2 { margin-top: 2.5rem; border-bottom: 1px solid var(--line) }
h3 { font-size: 1rem; margin: 1.5rem 0 .5rem } .wide { overflow-x: auto }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .6rem; border-bottom: 1px solid var(--line); text-align: left; white-space: nowrap }
.number { text-align: right } td.layers { white-space: normal; overflow-wrap: anywhere; min-width: 12rem }
td.bar { width: 20%; min-width: 6rem } .bar div { height: .8rem; min-width: 1px }
.histogram { display: flex; align-items: end; gap: 1px; height: 7rem; border-bottom: 1px solid var(--line) }
.histogram div { flex: 1 } .axis { display: flex; justify-content: space-between }
.strip { display: flex; gap: 1px; height: 1.6rem } .strip div { min-width: 2px }
.key { display: inline-block; width: .8rem; height: .8rem; margin-right: .3rem }
.note, .axis { opacity: .75; font-size: .9rem }
)";

std::string table(const std::vector<std::string>& headings, const std::string& rows) {
  std::string head;
  for (const std::string& heading : headings) {
    head += heading.starts_with('>') ? "<th class=number>" + heading.substr(1) : "<th>" + heading;
  }
  return fmt::format("<div class=wide><table>\n<tr>{}\n{}</table></div>\n", head, rows);
}

std::string number_cell(const std::string& text) { return "<td class=number>" + text; }

std::string bar_cell(double share, std::string_view colour) {
  return fmt::format("<td class=bar><div style=\"width:{:.1f}%;background:{}\"></div>", 100 * share, colour);
}

/// A device keeps its colour throughout the page.
class Colours {
 public:
  std::string_view of(const std::string& device) {
    constexpr std::array palette{"#3b82f6", "#f59e0b", "#10b981", "#a855f7", "#ef4444", "#64748b"};
    return palette[places_.emplace(device, places_.size()).first->second % palette.size()];
  }

 private:
  std::map<std::string, std::size_t> places_;
};

std::string side_by_side(const std::vector<Measurement>& results, Colours& colours) {
  const double best = std::ranges::max_element(results, {}, &Measurement::frames_per_second)->frames_per_second();
  std::string rows;
  for (const Measurement& result : results) {
    const std::vector<std::string> cells = comparison_row(result, results.front());
    rows += fmt::format("<tr><td>{}<td>{}", markup_text(cells[0]), markup_text(cells[1]));
    for (const std::string& cell : std::span(cells).subspan(2)) rows += number_cell(cell);
    rows += bar_cell(result.frames_per_second() / best, colours.of(result.device)) + '\n';
  }
  std::vector<std::string> headings = comparison_headings();
  headings.emplace_back("throughput");
  return table(headings, rows);
}

/// From the fastest inference to the 99th percentile, or twice the median; the last bar also holds all slower ones.
std::string histogram(const Samples& latency, std::string_view colour) {
  constexpr int bins = 60;
  const double low = latency.min();
  const double step = std::max(std::min(latency.percentile(99), 2 * latency.median()) - low, low / 100) / bins;
  std::array<std::size_t, bins> counts{};
  for (const double value : latency.kept())
    ++counts[static_cast<int>(std::min<double>((value - low) / step, bins - 1))];
  std::string bars;
  for (int bin = 0; bin < bins; ++bin) {
    bars += fmt::format(R"(<div style="height:{:.1f}%;background:{}" title="{} from {} ms"></div>)",
                        100.0 * counts[bin] / std::ranges::max(counts), colour, counts[bin],
                        format_milliseconds(low + bin * step));
  }
  return fmt::format(
      "<h3>Latency of {} inferences</h3>\n<div class=histogram>{}</div>\n"
      "<div class=axis><span>{} ms</span><span>{} ms</span><span>{} ms and more</span></div>\n",
      format_count(latency.count()), bars, format_milliseconds(low), format_milliseconds(low + step * bins / 2),
      format_milliseconds(low + step * bins));
}

/// Empty if one device ran everything.
std::string split_strip(const KernelTimes& times, Colours& colours) {
  struct Share {
    std::string device;
    double milliseconds = 0;
    std::size_t kernels = 0;
  };
  std::vector<Share> runs;
  std::map<std::string, Share> totals;
  for (const KernelTime& kernel : times.kernels()) {
    const std::string& device = kernel.first.device;
    if (runs.empty() || runs.back().device != device) runs.push_back({device});
    for (Share* share : {&runs.back(), &totals[device]}) {
      share->milliseconds += times.milliseconds_per_inference(kernel);
      ++share->kernels;
    }
  }
  if (totals.size() < 2) return {};
  std::string text = "<h3>Split over devices, in order</h3>\n<div class=strip>";
  for (const auto& [device, milliseconds, kernels] : runs) {
    text += fmt::format(R"(<div style="flex:{:.0f};background:{}" title="{}: kernels {}, {} ms"></div>)",
                        1e6 * milliseconds, colours.of(device), markup_text(device), kernels,
                        format_milliseconds(milliseconds));
  }
  text += "</div>\n<p class=note>";
  for (const auto& [device, total] : totals) {
    text +=
        fmt::format("<span class=key style=\"background:{}\"></span>{}: kernels {}, {} ms &emsp;", colours.of(device),
                    markup_text(device), total.kernels, format_milliseconds(total.milliseconds));
  }
  return text + "</p>\n";
}

std::string layer_table(const KernelTimes& times, Colours& colours) {
  double longest = 0;
  for (const KernelTime& kernel : times.kernels()) longest = std::max(longest, kernel.milliseconds.median());
  std::string rows;
  for (const auto& [first, milliseconds, gigaflops] : times.kernels()) {
    rows += fmt::format("<tr><td class=layers>{}<td>{}<td>{}<td>{}{}{}{}\n", markup_text(describe_layers(first.layers)),
                        markup_text(first.op), markup_text(first.kernel), markup_text(first.device),
                        number_cell(format_rate(gigaflops.median())),
                        number_cell(format_milliseconds(milliseconds.median())),
                        bar_cell(longest > 0 ? milliseconds.median() / longest : 0, colours.of(first.device)));
  }
  return "<h3>Time per layer</h3>\n" + table({"layers", "op", "kernel", "device", ">GFLOP/s", ">median ms", ""}, rows);
}

}  // namespace

std::string html_page(const Settings& settings, const std::vector<Measurement>& results) {
  Colours colours;
  std::string body = fmt::format(
      "<h1>{}</h1>\n<p class=note>Tercet {}, hint {}, API {}. Errors are relative L2, against the first device.</p>\n",
      markup_text(settings.model.path.string()), version(), settings.hint, settings.api);
  body += side_by_side(results, colours);
  for (const Measurement& result : results) {
    body += fmt::format("<h2>{}</h2>\n<p class=note>Requests {}, streams {}, threads {}.", markup_text(result.device),
                        result.requests, result.options.streams, result.options.threads);
    if (result.overlay && result.overlay->cycles_from != "board") {
      body += fmt::format(
          " Latency and throughput are this machine's, with no FPGA. The times of the overlay's layers are {} cycles "
          "at {:g} MHz.",
          result.overlay->source(), result.overlay->clock_mhz);
    }
    body += "</p>\n" + histogram(result.latency, colours.of(result.device));
    body += split_strip(result.kernels, colours);
    body += layer_table(result.kernels, colours);
  }
  return fmt::format(
      "<!DOCTYPE html>\n<html lang=en>\n<meta charset=utf-8>\n<meta name=viewport content=\"width=device-width\">\n"
      "<title>{}: Tercet benchmark</title>\n<style>{}</style>\n{}</html>\n",
      markup_text(settings.model.path.filename().string()), style, body);
}

}  // namespace tercet::apps

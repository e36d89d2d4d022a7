#include "tools/overlay_chart.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tools/common/terminal.hpp"
#include "tools/common/text.hpp"

namespace tercet::apps {
namespace {

using fpga::Design;
using fpga::Resources;

constexpr int plot_width = 270, plot_height = 280, left_margin = 70, gap = 45, top_margin = 90, bottom_margin = 55;
constexpr int picture_width = left_margin + 3 * (plot_width + gap);
constexpr int picture_height = top_margin + plot_height + bottom_margin;

constexpr std::string_view style = R"(<style>
text { font: 12px sans-serif; fill: #222 } .title { font-size: 16px; font-weight: bold }
.middle { text-anchor: middle } .end { text-anchor: end }
.grid { stroke: #ddd } .budget { stroke: #222; stroke-dasharray: 5 4 } .front { stroke: #0072b2; fill: none }
.tried { fill: #888; opacity: .6 } .best { fill: #0072b2 } .reference { fill: none; stroke: #d55e00; stroke-width: 2.5 }
</style>)";

struct Area {
  std::string_view name;
  double (*of)(const Resources&);
};

constexpr Area areas[] = {{"LUTs", [](const Resources& r) -> double { return r.luts; }},
                          {"DSP blocks", [](const Resources& r) -> double { return r.dsp_blocks; }},
                          {"block RAMs", [](const Resources& r) { return r.block_rams; }}};

/// From 0 to a round number above `largest`, in at most five steps.
struct Axis {
  explicit Axis(double largest) {
    const double least_step = 1.04 * (largest > 0 ? largest : 1) / 5;
    const double decade = std::pow(10, std::floor(std::log10(least_step)));
    step = decade * (least_step <= 2 * decade ? 2 : least_step <= 5 * decade ? 5 : 10);
    steps = static_cast<int>(largest / step + 1.1);
  }

  double share(double value) const { return value / (step * steps); }
  std::string label(int tick) const {
    return step >= 1000 && tick > 0 ? fmt::format("{:g}k", tick * step / 1000) : fmt::format("{:g}", tick * step);
  }

  double step;
  int steps;
};

std::string text_at(double x, double y, std::string_view style_class, std::string_view text) {
  return fmt::format("<text x='{:.1f}' y='{:.1f}' class='{}'>{}</text>\n", x, y, style_class, markup_text(text));
}

std::string line(double x1, double y1, double x2, double y2, std::string_view style_class) {
  return fmt::format("<line x1='{:.1f}' y1='{:.1f}' x2='{:.1f}' y2='{:.1f}' class='{}'/>\n", x1, y1, x2, y2,
                     style_class);
}

std::string dot(double x, double y, std::string_view style_class, std::string_view tip) {
  return fmt::format("<circle cx='{:.1f}' cy='{:.1f}' r='{}' class='{}'><title>{}</title></circle>\n", x, y,
                     style_class == "tried" ? 3 : 6, style_class, markup_text(tip));
}

std::string describe(const Design& design) {
  const fpga::Architecture& a = design.architecture;
  return fmt::format("c_vec {}, k_vec {}, {} slots, {} words in {} banks, {} filter lines: {} ms", a.c_vec, a.k_vec,
                     a.tile_slots, a.buffer_words, a.buffer_banks, a.filter_lines,
                     format_milliseconds(1e3 * design.seconds));
}

/// With its top left corner at the origin.
std::string panel(const Area& area, const Axis& speeds, const std::vector<Design>& designs, const Design& reference,
                  double budget) {
  double largest = area.of(reference.resources);
  for (const Design& design : designs) largest = std::max(largest, area.of(design.resources));
  // A limit far beyond every design would squeeze them into a corner.
  const bool shows_budget = budget <= 2 * largest;
  const Axis sizes(shows_budget ? std::max(largest, budget) : largest);
  const auto x_of = [&](const Design& design) { return plot_width * sizes.share(area.of(design.resources)); };
  const auto y_of = [&](const Design& design) { return plot_height * (1 - speeds.share(1 / design.seconds)); };

  std::string svg = text_at(plot_width / 2.0, plot_height + 38, "middle",
                            fmt::format("{} {}", fpga::name_of(reference.resources.family), area.name));
  for (int tick = 0; tick <= sizes.steps; ++tick) {
    const double x = 1.0 * plot_width * tick / sizes.steps;
    svg += line(x, 0, x, plot_height, "grid") + text_at(x, plot_height + 18, "middle", sizes.label(tick));
  }
  for (int tick = 0; tick <= speeds.steps; ++tick) {
    const double y = plot_height * (1 - 1.0 * tick / speeds.steps);
    svg += line(0, y, plot_width, y, "grid") + text_at(-6, y + 4, "end", speeds.label(tick));
  }
  if (shows_budget) {
    const double x = plot_width * sizes.share(budget);
    svg += line(x, 0, x, plot_height, "budget") + text_at(x, -6, "middle", "budget");
  }

  double smallest = x_of(designs.front());
  std::string front = fmt::format("M{:.1f} {:.1f}", smallest, y_of(designs.front()));
  for (const Design& design : designs) {
    svg += dot(x_of(design), y_of(design), "tried", describe(design));
    if (x_of(design) >= smallest) continue;
    smallest = x_of(design);
    front += fmt::format("V{:.1f}H{:.1f}", y_of(design), smallest);
  }
  return svg + fmt::format("<path d='{}' class='front'/>\n", front) +
         dot(x_of(designs.front()), y_of(designs.front()), "best", describe(designs.front())) +
         dot(x_of(reference), y_of(reference), "reference", describe(reference));
}

std::string legend(const std::string& reference) {
  const auto entry = [](int x, std::string_view style_class, std::string_view text) {
    const std::string mark =
        style_class == "front" ? line(x - 8, 52, x + 8, 52, "front") : dot(x, 52, style_class, text);
    return mark + text_at(x + 12, 56, "", text);
  };
  return entry(left_margin + 6, "best", "the new image") + entry(left_margin + 140, "tried", "other designs") +
         entry(left_margin + 280, "front", "the fastest within each area") +
         entry(left_margin + 500, "reference", reference);
}

}  // namespace

std::string draw_designs(const std::string& title, const std::vector<Design>& designs, const Design& reference,
                         const fpga::Budget& budget) {
  const Axis speeds(1 / std::min(designs.front().seconds, reference.seconds));
  std::string svg = fmt::format(
      "<svg xmlns='http://www.w3.org/2000/svg' width='{0}' height='{1}' viewBox='0 0 {0} {1}'>\n{2}\n"
      "<rect width='{0}' height='{1}' fill='white'/>\n",
      picture_width, picture_height, style);
  svg += text_at(left_margin, 28, "title", title) + legend(reference.architecture.name);
  svg += fmt::format("<g transform='translate(20 {}) rotate(-90)'>{}</g>\n", top_margin + plot_height / 2,
                     text_at(0, 0, "middle", "modelled inferences a second"));
  int x = left_margin;
  for (const Area& area : areas) {
    svg += fmt::format("<g transform='translate({} {})'>\n{}</g>\n", x, top_margin,
                       panel(area, speeds, designs, reference, area.of(budget.most)));
    x += plot_width + gap;
  }
  return svg + "</svg>\n";
}

}  // namespace tercet::apps

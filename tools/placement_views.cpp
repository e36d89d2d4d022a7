#include "tools/placement_views.hpp"

#include <fmt/format.h>

#include <array>
#include <map>

#include "tools/common/terminal.hpp"
#include "tools/common/text.hpp"

namespace tercet::apps {
namespace {

std::string device_of(const LayerPlacement& placement) { return placement.device.empty() ? "none" : placement.device; }

/// Inside quotes Graphviz still reads backslash escapes and HTML entities.
std::string graphviz_text(const std::string& text) {
  return replace_all(replace_all(replace_all(printable(text), "\\", "\\\\"), "\"", "\\\""), "&", "&amp;");
}

}  // namespace

std::string placement_table(const std::vector<LayerPlacement>& placements) {
  Table table({">part", "device", "op", "layers"});
  std::map<std::string, std::size_t> counts;
  for (const LayerPlacement& placement : placements) {
    const std::string reason = placement.reason.empty() ? "" : " (" + placement.reason + ')';
    table.add({std::to_string(placement.part + 1), device_of(placement), placement.op,
               join(placement.layers, ", ") + reason});
    ++counts[placement.device];
  }
  std::string text = table.text() + '\n';
  for (const auto& [device, count] : counts) {
    text += fmt::format("{} runs {} of the optimised model's {} layers.\n", device.empty() ? "No device" : device,
                        count, placements.size());
  }
  return text;
}

std::string placement_graph(const std::vector<LayerPlacement>& placements) {
  constexpr std::array colours{"#bfdbfe", "#fde68a", "#bbf7d0", "#e9d5ff", "#fecaca"};
  std::map<std::string, std::size_t> colour_of;
  std::map<std::size_t, std::string> parts;
  std::string edges;
  for (std::size_t index = 0; index < placements.size(); ++index) {
    const LayerPlacement& placement = placements[index];
    const std::size_t colour = colour_of.emplace(placement.device, colour_of.size()).first->second;
    std::string label =
        fmt::format("{}\\n{} on {}", graphviz_text(placement.layers.front()), placement.op, device_of(placement));
    if (!placement.reason.empty()) label += "\\n" + graphviz_text(placement.reason);
    parts[placement.part] +=
        fmt::format("    n{} [label=\"{}\", fillcolor=\"{}\"];\n", index, label, colours[colour % colours.size()]);
    for (const std::size_t source : placement.sources) edges += fmt::format("  n{} -> n{};\n", source, index);
  }
  std::string text = "digraph placement {\n  node [shape=box, style=\"filled,rounded\", fontname=\"sans-serif\"];\n";
  for (const auto& [part, nodes] : parts) {
    text += fmt::format("  subgraph cluster_{0} {{\n    label=\"part {0}\";\n{1}  }}\n", part + 1, nodes);
  }
  return text + edges + "}\n";
}

}  // namespace tercet::apps

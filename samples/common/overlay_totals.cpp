#include "samples/common/overlay_totals.hpp"

#include <fmt/format.h>

#include "samples/common/text.hpp"

namespace tercet::apps {

std::optional<OverlayTotals> OverlayTotals::of(const std::vector<LayerCounter>& counters) {
  std::optional<OverlayTotals> totals;
  for (const LayerCounter& counter : counters) {
    if (!counter.overlay) continue;
    if (totals) {
      totals->cycles += counter.overlay->cycles;
      totals->dram_bytes += counter.overlay->dram_bytes;
    } else {
      totals = {*counter.overlay};
    }
    totals->macs += counter.macs;
  }
  return totals && totals->cycles > 0 ? totals : std::nullopt;
}

Record OverlayTotals::record() const {
  return {{"image", image}, {"cycles", cycles},        {"cycles_from", cycles_from}, {"multipliers", multipliers},
          {"macs", macs},   {"dram_bytes", dram_bytes}};
}

std::string_view OverlayTotals::source() const {
  return cycles_from == "model" ? "modelled" : cycles_from == "rtl" ? "simulated" : "measured";
}

std::string OverlayTotals::describe() const {
  return fmt::format("Overlay {}: {} {} cycles an inference, which would take {} ms at {:g} MHz; use {:.2f}", image,
                     format_count(cycles), source(),
                     format_milliseconds(static_cast<double>(cycles) / clock_mhz / 1000), clock_mhz,
                     static_cast<double>(macs) / static_cast<double>(multipliers * cycles));
}

std::string arithmetic_name(const CompileOptions& options, const std::optional<OverlayTotals>& overlay) {
  return overlay ? overlay->image : std::string(to_string(options.precision));
}

}  // namespace tercet::apps

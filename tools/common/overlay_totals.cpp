#include "tools/common/overlay_totals.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tools/common/text.hpp"

namespace tercet::apps {

std::optional<OverlayTotals> OverlayTotals::of(const std::vector<LayerCounter>& counters) {
  std::optional<OverlayTotals> totals;
  for (const LayerCounter& counter : counters) {
    if (!counter.overlay) continue;
    if (totals) {
      totals->cycles += counter.overlay->cycles;
      totals->dram_bytes += counter.overlay->dram_bytes;
      totals->weight_bytes += counter.overlay->weight_bytes;
    } else {
      totals = {*counter.overlay};
    }
    totals->macs += counter.macs;
    auto share = std::ranges::find(totals->devices, counter.device, &Share::device);
    if (share == totals->devices.end()) share = totals->devices.insert(share, {counter.device});
    share->cycles += counter.overlay->cycles;
  }
  return totals && totals->cycles > 0 ? totals : std::nullopt;
}

std::int64_t OverlayTotals::pipelined_cycles() const { return std::ranges::max(devices, {}, &Share::cycles).cycles; }

Record OverlayTotals::record() const {
  Record by_device;
  for (const Share& share : devices) by_device.push_back({share.device, share.cycles});
  return {{"image", image},
          {"cycles", cycles},
          {"cycles_from", cycles_from},
          {"multipliers", multipliers},
          {"macs", macs},
          {"dram_bytes", dram_bytes},
          {"weight_bytes", weight_bytes},
          {"pipelined_cycles", pipelined_cycles()},
          {"device_cycles", by_device}};
}

std::string_view OverlayTotals::source() const {
  return cycles_from == "model" ? "modelled" : cycles_from == "rtl" ? "simulated" : "measured";
}

std::string OverlayTotals::describe() const {
  std::string text =
      fmt::format("Overlay {}: {} {} cycles an inference, which would take {} ms at {:g} MHz; use {:.2f}", image,
                  format_count(cycles), source(), format_milliseconds(static_cast<double>(cycles) / clock_mhz / 1000),
                  clock_mhz, static_cast<double>(macs) / static_cast<double>(multipliers * cycles));
  if (devices.size() == 1 && (cycles_from != "model" || devices.front().device == "FPGA.emulator")) return text;
  for (const Share& share : devices) {
    text += fmt::format("; {} on {}{}", format_count(share.cycles), cycles_from == "model" ? "the emulator " : "",
                        share.device);
  }
  if (devices.size() > 1)
    text += fmt::format("; pipelined, one ends every {} cycles", format_count(pipelined_cycles()));
  return text;
}

std::string arithmetic_name(const CompileOptions& options, const std::optional<OverlayTotals>& overlay) {
  return overlay ? overlay->image : std::string(to_string(options.precision));
}

}  // namespace tercet::apps

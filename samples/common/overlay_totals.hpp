#pragma once

#include <optional>
#include <string>
#include <vector>

#include "samples/common/report.hpp"
#include "tercet/options.hpp"

namespace tercet::apps {

/// All that the FPGA overlay did in one inference.
struct OverlayTotals : OverlayCounter {
  std::int64_t macs = 0;

  /// None if no job ran there.
  static std::optional<OverlayTotals> of(const std::vector<LayerCounter>& counters);

  Record record() const;
  /// "modelled", "simulated" or "measured".
  std::string_view source() const;
  /// A line that says where the cycles come from, and what they would take at the image's clock.
  std::string describe() const;
};

/// The overlay's image where that decided the arithmetic, and else the precision.
std::string arithmetic_name(const CompileOptions& options, const std::optional<OverlayTotals>& overlay);

}  // namespace tercet::apps

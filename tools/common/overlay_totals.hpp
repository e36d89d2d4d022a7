#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tercet/options.hpp"
#include "tools/common/report.hpp"

namespace tercet::apps {

/// All that the FPGA overlay did in one inference.
struct OverlayTotals : OverlayCounter {
  struct Share {
    std::string device;
    std::int64_t cycles = 0;
  };

  std::int64_t macs = 0;
  /// In the order of their first jobs.
  std::vector<Share> devices{};

  /// None if no job ran there.
  static std::optional<OverlayTotals> of(const std::vector<LayerCounter>& counters);

  /// Those of the busiest device: with enough requests in flight, an inference ends this often.
  std::int64_t pipelined_cycles() const;
  Record record() const;
  /// "modelled", "simulated" or "measured".
  std::string_view source() const;
  /// A line that says where the cycles come from, and what they would take at the image's clock.
  std::string describe() const;
};

/// The overlay's image where that decided the arithmetic, and else the precision.
std::string arithmetic_name(const CompileOptions& options, const std::optional<OverlayTotals>& overlay);

}  // namespace tercet::apps

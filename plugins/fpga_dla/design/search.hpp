#pragma once

#include <span>
#include <vector>

#include "plugins/fpga_dla/images/resources.hpp"
#include "plugins/fpga_dla/isa/architecture.hpp"
#include "tercet/plugin/image_family.hpp"

namespace tercet::fpga {

/// What a device has to give.
struct Budget {
  Resources most;
  /// In each cycle.
  int bus_bytes = 0;
};

/// An architecture, with its modelled area and speed.
struct Design {
  Architecture architecture;
  Resources resources;
  /// One for each workload.
  std::vector<ImageRank> ranks;
  /// The geometric mean of their times.
  double seconds = 0;
};

Design model_design(const Architecture& architecture, Family family, std::span<const Workload> workloads);

/// The designs that were tried, fastest first; the same on every run. All are within the budget, run as much of each
/// workload as `reference` does, and have its arithmetic, blocks and clock. None if nothing fits.
std::vector<Design> explore(std::span<const Workload> workloads, const Design& reference, const Budget& budget);

}  // namespace tercet::fpga

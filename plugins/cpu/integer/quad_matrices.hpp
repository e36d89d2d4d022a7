#pragma once

#include "plugins/cpu/integer/integer.hpp"
#include "plugins/cpu/layers/panels.hpp"

namespace tercet::cpu {

/// The sums that wait in the first level cache to be finished.
inline constexpr Index waiting_sums = 3072;

/// A layer's weights. A sum runs over runs of bytes that are consecutive in the input, each padded to whole quads
/// with weights of zero.
struct QuadMatrices {
  Index groups = 1;
  /// Of one group.
  Index channels = 0;
  Panels panels{1};
  /// A run is a tap's channels, or those of all taps along the last axis.
  Index runs = 1;
  Index taps_in_run = 1;
  /// For each group: its panels, and then the sums of their columns less the zero points.
  Tensor packed{};
  /// Only where the weights have zero points: those, padded like the columns, and a panel whose weights are all 1.
  std::vector<std::int32_t> zero_points{};
  std::vector<std::int32_t> ones{};

  Index sums_rows = 0;

  Index run_bytes() const { return channels * taps_in_run; }
  Index run_quads() const { return ceil_div(run_bytes(), quad); }
  Index depth() const { return runs * run_quads(); }
  Index group_words() const { return (depth() + 1) * panels.total_width(); }
  Index panel_start(Index group, Index panel) const {
    return group * group_words() + panels.first_column(panel) * depth();
  }
  Index sums_start(Index group, Index panel) const {
    return group * group_words() + depth() * panels.total_width() + panels.first_column(panel);
  }
};

/// Of an IntegerProduct.
QuadMatrices pack_matrices(const Node& node, const Compilation& compilation);

}  // namespace tercet::cpu

#pragma once

#include <optional>

#include "tercet/plugin/graph.hpp"

namespace tercet::passes {

/// Weights seen as [groups, outer, channels, inner], for the channels of one side of their layer.
struct ChannelLayout {
  /// Of the channels in the data.
  std::int64_t axis = 1;
  std::int64_t groups = 1;
  std::int64_t outer = 1;
  std::int64_t channels = 1;
  std::int64_t inner = 1;

  std::int64_t count() const { return groups * channels; }

  /// Calls `visit` with the channel and the first index of each run of `inner` weights, in their order.
  template <class Visit>
  void for_each_run(const Visit& visit) const {
    for (std::int64_t row = 0; row < groups * outer; ++row) {
      const std::int64_t first = row / outer * channels;
      for (std::int64_t channel = 0; channel < channels; ++channel) {
        visit(first + channel, (row * channels + channel) * inner);
      }
    }
  }
};

enum class Side : std::uint8_t { input, output };

/// Empty unless the node is a convolution or a MatMul with constant f32 weights.
std::optional<ChannelLayout> layout_of(const Node& node, Side side);

}  // namespace tercet::passes

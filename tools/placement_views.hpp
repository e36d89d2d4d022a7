#pragma once

#include <string>
#include <vector>

#include "tercet/device_info.hpp"

namespace tercet::apps {

/// A table of the layers with their devices and the reason for each fallback, and each device's count.
std::string placement_table(const std::vector<LayerPlacement>& placements);

/// The same as a Graphviz graph, with a box around each part and a colour for each device.
std::string placement_graph(const std::vector<LayerPlacement>& placements);

}  // namespace tercet::apps

#pragma once

#include "tercet/plugin/state.hpp"
#include "tercet/port.hpp"

namespace tercet {

/// Those that users see.
inline std::vector<Port> ports_of(const std::vector<GraphPort>& graph_ports) {
  std::vector<Port> ports;
  ports.reserve(graph_ports.size());
  for (const GraphPort& port : graph_ports) {
    if (!is_assignment(port)) ports.push_back({port.names, port.value.type(), port.value.shape()});
  }
  return ports;
}

}  // namespace tercet

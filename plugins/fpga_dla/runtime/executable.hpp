#pragma once

#include <memory>

#include "plugins/fpga_dla/runtime/fabric.hpp"
#include "tercet/plugin/device.hpp"

namespace tercet::fpga {

/// Where an executable runs.
struct Overlay {
  Configuration configuration;
  std::shared_ptr<Fabric> fabric;
  /// As in `OverlayCounter`.
  std::string cycles_from;
};

std::unique_ptr<Executable> make_executable(Overlay overlay, const Graph& graph, const CompileOptions& options);

}  // namespace tercet::fpga

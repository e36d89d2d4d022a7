#pragma once

#include <memory>

#include "plugins/fpga_dla/runtime/accelerator.hpp"
#include "tercet/plugin/device.hpp"

namespace tercet::fpga {

/// Where an executable runs.
struct Overlay {
  Architecture architecture;
  std::shared_ptr<Accelerator> accelerator;
  /// As in `OverlayCounter`.
  std::string cycles_from;
};

std::unique_ptr<Executable> make_executable(Overlay overlay, const Graph& graph, const CompileOptions& options);

}  // namespace tercet::fpga

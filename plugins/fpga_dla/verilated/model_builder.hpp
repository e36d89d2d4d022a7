#pragma once

#include <vector>

#include "plugins/fpga_dla/verilated/rtl_sources.hpp"
#include "tercet/tensor.hpp"

namespace tercet::fpga {

/// Verilates and compiles `sources`, and returns the shared library's bytes. The tools come from the folders in
/// $TERCET_RTL_PATH, or if that is unset from the project's RTL environment and $PATH. Throws if one is missing or
/// fails.
Tensor build_model(const std::vector<SourceFile>& sources);

}  // namespace tercet::fpga

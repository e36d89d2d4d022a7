#pragma once

#include <memory>

#include "plugins/fpga_dla/driver/driver.hpp"
#include "plugins/fpga_dla/isa/architecture.hpp"
#include "plugins/fpga_dla/verilated/memory_model.hpp"

namespace tercet::fpga {

/// The RTL under Verilator, with a model of its memory. The first use of an image builds it, which can take minutes.
/// Throws if a tool is missing or fails.
std::unique_ptr<Driver> make_rtl_driver(const Architecture& architecture, BusStalls stalls = {});

}  // namespace tercet::fpga

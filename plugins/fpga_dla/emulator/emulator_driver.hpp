#pragma once

#include <memory>

#include "plugins/fpga_dla/driver/driver.hpp"
#include "plugins/fpga_dla/isa/architecture.hpp"

namespace tercet::fpga {

/// The overlay in software: the RTL's results bit for bit, and the cycle model's times. Its clock runs only within
/// `wait_for_interrupt`, whose work is in proportion to the cycles allowed so far. A job with a count of 0, or a value
/// with no name, never ends.
std::unique_ptr<Driver> make_emulator_driver(const Architecture& architecture);

}  // namespace tercet::fpga

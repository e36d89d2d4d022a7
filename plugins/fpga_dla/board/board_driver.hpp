#pragma once

#include <memory>
#include <string>

#include "plugins/fpga_dla/driver/driver.hpp"
#include "plugins/fpga_dla/isa/architecture.hpp"

namespace tercet::fpga {

/// The board at `address`, which is HOST or HOST:PORT. It is first contacted by `Driver::acquire`.
std::unique_ptr<Driver> make_board_driver(const Architecture& architecture, const std::string& address);

}  // namespace tercet::fpga

#pragma once

#include <functional>
#include <memory>
#include <string>

#include "plugins/fpga_dla/driver/driver.hpp"
#include "plugins/fpga_dla/isa/architecture.hpp"

namespace tercet::fpga {

/// Loads the bitstream of the driver's architecture into the board that has this IP address, or throws.
using BitstreamLoader = std::function<void(const std::string& ip_address)>;

/// The board at `address`, which is HOST or HOST:PORT. It is first contacted by `Driver::acquire`, which throws if the
/// board holds another architecture and there is no loader.
std::unique_ptr<Driver> make_board_driver(const Architecture& architecture, const std::string& address,
                                          BitstreamLoader load = {});

}  // namespace tercet::fpga

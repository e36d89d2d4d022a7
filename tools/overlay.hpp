#pragma once

#include "tools/common/command_line.hpp"

namespace tercet::apps {

/// The root of the installation or build tree that this program is in.
std::filesystem::path installation();

/// `tercet overlay`, which is built only with the FPGA's plugin.
Command overlay_command();

}  // namespace tercet::apps

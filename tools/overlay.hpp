#pragma once

#include "samples/common/command_line.hpp"

namespace tercet::apps {

/// `tercet overlay`, which is built only with the FPGA's plugin.
Command overlay_command();

}  // namespace tercet::apps

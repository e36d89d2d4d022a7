#pragma once

#include "tools/common/command_line.hpp"

namespace tercet::apps {

/// `tercet overlay rank`.
Command rank_command();

}  // namespace tercet::apps

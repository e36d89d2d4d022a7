#pragma once

#include "tools/common/command_line.hpp"

namespace tercet::apps {

/// `tercet overlay explore`.
Command explore_command();

}  // namespace tercet::apps

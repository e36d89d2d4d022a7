#pragma once

#include "samples/common/command_line.hpp"

namespace tercet::apps {

/// `tercet overlay explore`.
Command explore_command();

}  // namespace tercet::apps

#pragma once

#include "tools/common/command_line.hpp"

namespace tercet::apps {

/// The flags of OpenVINO's benchmark_app that do not apply here. One that only tunes adds a line to `notes`; one whose
/// work would be missed is an error.
std::vector<Option> foreign_flags(std::vector<std::string>& notes);

}  // namespace tercet::apps

#pragma once

#include <string_view>

namespace tercet {

/// Comes before parsing, which would take any size and depth. Throws past a limit, and pays for the parsed form.
void check_json_limits(std::string_view text);

}  // namespace tercet

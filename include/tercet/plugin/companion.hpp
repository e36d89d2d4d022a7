#pragma once

#include <string_view>

namespace tercet {

/// Loads `companion_<name>.so` from where the plugins are, and gives what it exports as `tercet_companion`. That must
/// start with its `int interface_version`. A plugin keeps there what few models need and is slow to load.
const void* load_companion(std::string_view name);

}  // namespace tercet

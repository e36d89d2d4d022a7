#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tercet/plugin/device.hpp"
#include "tercet/plugin/importer.hpp"

// Finds plugins and importers in the `tercet` folder beside the library. A loaded module is never unloaded.
namespace tercet {

/// The device plugins that are there, in lower case and sorted. Loads none.
std::vector<std::string> device_module_names();

/// Text that changes when an importer is replaced. Loads none.
std::string describe_importer_files();

/// Each throws if the module is missing, does not load, or was built for another interface version.
const DeviceModule& load_device_module(std::string_view name);
const ImporterModule& load_importer_module(std::string_view format);

}  // namespace tercet

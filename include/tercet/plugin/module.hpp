#pragma once

namespace tercet {

/// Raised whenever a header of the API changes layout or meaning. Core refuses a module built for another.
inline constexpr int module_interface_version = 3;

}  // namespace tercet

/// Starts the definition of the one symbol that a plugin or an importer exports.
#define TERCET_MODULE_EXPORT extern "C" __attribute__((visibility("default")))

#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "tercet/options.hpp"

namespace tercet {

/// What `Core::export_model` was given, but for `profiling`, `cache_dir` and `tune`.
struct ExportSettings {
  std::string device;
  CompileOptions options{};
};

/// None if the path is no exported model. Throws if it is a damaged one. A precision that the device lacks on this
/// machine becomes f32. An image of your own is left out unless its folder is within that of the file.
std::optional<ExportSettings> read_export_settings(const std::filesystem::path& path);

}  // namespace tercet

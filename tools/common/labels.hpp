#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tercet::apps {

/// The trimmed lines of a UTF-8 file of class names. Blank ones stay, but for those at the end. Errors name the file.
std::vector<std::string> read_labels(const std::filesystem::path& path);

}  // namespace tercet::apps

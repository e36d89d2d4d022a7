#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tercet::fpga {

/// Those that come with the installation or build tree at `root`, sorted.
std::vector<std::string> image_names(const std::filesystem::path& root);

/// The folder of `image`, which is one of `image_names` in any letter case, or else a folder itself. Throws, listing
/// the names, if it is neither.
std::filesystem::path find_image(const std::filesystem::path& root, const std::string& image);

}  // namespace tercet::fpga

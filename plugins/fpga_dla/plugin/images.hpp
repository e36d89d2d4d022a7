#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "plugins/fpga_dla/isa/architecture.hpp"

namespace tercet::fpga {

inline constexpr std::string_view default_image = "large_fp16";

/// Those that come with Tercet, sorted.
std::vector<std::string> image_names();

/// `image` is one of `image_names` in any letter case, else a folder, or empty for the default. Throws, listing the
/// names, if it is none of these.
Architecture find_image(const std::string& image);

}  // namespace tercet::fpga

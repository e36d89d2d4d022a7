#pragma once

#include <string>
#include <vector>

#include "plugins/fpga_dla/design/search.hpp"

namespace tercet::apps {

/// An SVG of speed against LUTs, DSP blocks and block RAMs. `designs` has the fastest first, and at least one.
std::string draw_designs(const std::string& title, const std::vector<fpga::Design>& designs,
                         const fpga::Design& reference, const fpga::Budget& budget);

}  // namespace tercet::apps

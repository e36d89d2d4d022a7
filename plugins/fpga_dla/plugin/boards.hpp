#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "plugins/fpga_dla/driver/driver.hpp"
#include "plugins/fpga_dla/images/loader.hpp"
#include "plugins/fpga_dla/isa/architecture.hpp"

namespace tercet::fpga {

struct Board {
  std::string address;
  /// Without one, the board is never reconfigured: a loader would take whatever it finds on USB.
  std::optional<Cable> cable{};
};

/// Those that TERCET_FPGA_BOARDS lists. No other address is ever tried. Throws if cables cannot be told apart.
std::vector<Board> listed_boards();

/// It loads the bitstream in `image` if the board holds another, and has a cable.
std::unique_ptr<Driver> make_driver_for(const Board& board, const Architecture& architecture,
                                        const std::filesystem::path& image);

}  // namespace tercet::fpga

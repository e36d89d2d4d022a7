#include "plugins/fpga_dla/plugin/boards.hpp"

#include <algorithm>
#include <cstdlib>
#include <sstream>

#include "plugins/fpga_dla/board/board_driver.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet::fpga {
namespace {

/// ADDRESS, ADDRESS@BOARD or ADDRESS@BOARD:SERIAL.
Board parse_board(const std::string& text) {
  const std::size_t at = text.find('@');
  if (at == std::string::npos) return {text};
  const std::string cable = text.substr(at + 1);
  const std::size_t colon = cable.find(':');
  return {text.substr(0, at), Cable{cable.substr(0, colon), colon == std::string::npos ? "" : cable.substr(colon + 1)}};
}

void check_cables(const std::vector<Board>& boards) {
  for (const Board& board : boards) {
    const auto may_be_its = [&](const Board& other) {
      return &other != &board && other.cable &&
             (other.cable->serial.empty() || other.cable->serial == board.cable->serial);
    };
    if (board.cable && std::ranges::any_of(boards, may_be_its)) {
      fail("TERCET_FPGA_BOARDS has several boards on USB, so each needs its own serial number: ADDRESS@BOARD:SERIAL");
    }
  }
}

}  // namespace

std::vector<Board> listed_boards() {
  const char* const variable = std::getenv("TERCET_FPGA_BOARDS");
  std::string list = variable != nullptr ? variable : "";
  std::ranges::replace(list, ',', ' ');
  std::istringstream words(list);
  std::vector<Board> boards;
  for (std::string word; words >> word;) boards.push_back(parse_board(word));
  check_cables(boards);
  return boards;
}

std::unique_ptr<Driver> make_driver_for(const Board& board, const Architecture& architecture,
                                        const std::filesystem::path& image) {
  if (!board.cable) return make_board_driver(architecture, board.address);
  return make_board_driver(architecture, board.address, [cable = *board.cable, image](const std::string& ip_address) {
    const Manifest manifest = require_bitstream(image);
    if (manifest.ip_address != ip_address) {
      fail("{} would move it to {}; build the bitstream for {}", manifest.bitstream.string(), manifest.ip_address,
           ip_address);
    }
    load_bitstream(manifest, {cable});
  });
}

}  // namespace tercet::fpga

#include "plugins/fpga_dla/board/calibration.hpp"

#include <algorithm>
#include <array>
#include <random>

#include "tercet/plugin/fail.hpp"

namespace tercet::fpga {
namespace {

constexpr int lanes = 2;
constexpr std::uint32_t both_lanes = 0b11;
constexpr int bitslips = 4;
constexpr int delays = 8;

/// Eight bursts.
using Pattern = std::array<std::uint8_t, 128>;
/// For each bitslip and delay, a bit for each lane that reads rightly there.
using Scan = std::array<std::array<std::uint32_t, delays>, bitslips>;

struct Window {
  int bitslip = 0;
  int first_delay = 0;
  int width = 0;
};

/// A lane's strobe is paused while it is selected, and all must start again together.
void adjust(BoardLink& link, std::uint32_t selected, const std::vector<BoardRegister>& steps) {
  link.write(BoardRegister::dly_sel, selected);
  for (const BoardRegister step : steps) link.write(step, 1);
  if (selected != both_lanes) link.write(BoardRegister::dly_sel, both_lanes);
  link.write(BoardRegister::dly_sel, 0);
}

void set_timing(BoardLink& link, std::uint32_t selected, int bitslip, int delay) {
  std::vector steps{BoardRegister::rdly_dq_bitslip_rst, BoardRegister::rdly_dq_rst};
  steps.insert(steps.end(), bitslip, BoardRegister::rdly_dq_bitslip);
  steps.insert(steps.end(), delay, BoardRegister::rdly_dq_inc);
  adjust(link, selected, steps);
}

std::uint32_t lanes_that_read(BoardLink& link, const Pattern& pattern) {
  link.write(BoardRegister::burstdet_clr, 1);
  Pattern got{};
  link.read_memory(0, std::as_writable_bytes(std::span(got)));
  std::uint32_t good = link.read(BoardRegister::burstdet_seen);
  for (std::size_t byte = 0; byte < got.size(); ++byte) {
    if (got[byte] != pattern[byte]) good &= ~(1U << byte % lanes);
  }
  return good;
}

Window widest_window(const Scan& scan, int lane) {
  Window widest;
  for (int bitslip = 0; bitslip < bitslips; ++bitslip) {
    int width = 0;
    for (int delay = 0; delay < delays; ++delay) {
      width = (scan[bitslip][delay] >> lane & 1) != 0 ? width + 1 : 0;
      if (width > widest.width) widest = {bitslip, delay + 1 - width, width};
    }
  }
  return widest;
}

}  // namespace

void calibrate_memory(BoardLink& link) {
  // It is new each time, so that what an earlier run left cannot hide writes that fail.
  Pattern pattern{};
  std::ranges::generate(pattern, std::mt19937(std::random_device()()));
  link.write_memory(0, std::as_bytes(std::span(pattern)));

  Scan scan{};
  for (int bitslip = 0; bitslip < bitslips; ++bitslip) {
    set_timing(link, both_lanes, bitslip, 0);
    for (int delay = 0; delay < delays; ++delay) {
      if (delay > 0) adjust(link, both_lanes, {BoardRegister::rdly_dq_inc});
      scan[bitslip][delay] = lanes_that_read(link, pattern);
    }
  }
  for (int lane = 0; lane < lanes; ++lane) {
    const Window window = widest_window(scan, lane);
    if (window.width == 0) fail("its DRAM failed calibration: byte lane {} reads wrongly at every setting", lane);
    set_timing(link, 1U << lane, window.bitslip, window.first_delay + window.width / 2);
  }
  if (lanes_that_read(link, pattern) != both_lanes) fail("its DRAM reads wrongly after calibration");
}

}  // namespace tercet::fpga

#pragma once

#include <string>

#include "plugins/fpga_dla/images/manifest.hpp"

namespace tercet::fpga {

/// How openFPGALoader reaches a board over USB.
struct Cable {
  /// Its name for the board; empty for the manifest's.
  std::string board{};
  /// Of the board's USB chip, to tell it from others; empty if there is only one.
  std::string serial{};
};

struct Loading {
  Cable cable{};
  /// To the board's flash, from which it loads at power-up, and not to the FPGA.
  bool flash = false;
  bool shows_output = false;
};

/// The manifest of an image whose bitstream is there. Throws if it has none.
Manifest require_bitstream(const std::filesystem::path& image);

/// Throws if openFPGALoader is missing or fails.
void load_bitstream(const Manifest& manifest, const Loading& loading);

}  // namespace tercet::fpga

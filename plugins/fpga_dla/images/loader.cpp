#include "plugins/fpga_dla/images/loader.hpp"

#include "plugins/fpga_dla/driver/process.hpp"
#include "plugins/fpga_dla/isa/architecture.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet::fpga {

Manifest require_bitstream(const std::filesystem::path& image) {
  const std::optional<Manifest> manifest = read_manifest(image);
  if (!manifest) {
    fail("the image '{}' has no bitstream; 'tercet overlay list' shows which have", read_architecture(image).name);
  }
  if (!is_regular_file(manifest->bitstream)) fail("{}: the bitstream is missing", manifest->bitstream.string());
  return *manifest;
}

void load_bitstream(const Manifest& manifest, const Loading& loading) {
  const Cable& cable = loading.cable;
  std::vector<std::string> command{"openFPGALoader", "--board", cable.board.empty() ? manifest.board : cable.board};
  if (!cable.serial.empty()) command.insert(command.end(), {"--ftdi-serial", cable.serial});
  command.insert(command.end(), {loading.flash ? "--write-flash" : "--write-sram", manifest.bitstream});
  std::optional<std::string> failure;
  try {
    failure = failure_of({.command = std::move(command), .shows_output = loading.shows_output});
  } catch (const Error& error) {
    fail("{}. Install it (on Debian, the package is openfpgaloader) and put it on the PATH", error.what());
  }
  if (failure) {
    fail("openFPGALoader could not load the bitstream. Check the USB cable, your access to it, and the board's name{}",
         *failure);
  }
}

}  // namespace tercet::fpga

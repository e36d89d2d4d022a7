#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace tercet::fpga {

/// What an image's `manifest.json` says of its bitstream.
struct Manifest {
  /// As openFPGALoader names it.
  std::string board;
  std::filesystem::path bitstream;
  std::string ip_address;
};

/// None if the image has no bitstream. Throws, naming the file, if the manifest is damaged or was made for another
/// architecture.
std::optional<Manifest> read_manifest(const std::filesystem::path& image);

}  // namespace tercet::fpga

#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>

namespace tercet::fpga {

enum class Family : std::uint8_t { ecp5, ultrascale_plus };

/// Such as "UltraScale+".
std::string_view name_of(Family family);

/// What a design takes of an FPGA.
struct Resources {
  Family family = Family::ultrascale_plus;
  std::int64_t luts = 0;
  std::int64_t dsp_blocks = 0;
  /// Of 18 Kb on an ECP5. On an UltraScale+ they have 36 Kb, and can be used by halves.
  double block_rams = 0;
};

/// Yosys's counts, from the image's `resources.json`. None if there is no such file, or if it is of another
/// architecture, as in an edited copy of an image. Throws, naming the file, if it is damaged.
std::optional<Resources> read_resources(const std::filesystem::path& image);

/// The one that the file names, whatever its architecture. UltraScale+ if there is no file.
Family read_family(const std::filesystem::path& image);

}  // namespace tercet::fpga

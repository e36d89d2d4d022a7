#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace tercet::gpu {

/// Which core multiplies halves.
enum class TensorCores : std::uint8_t {
  off,    ///< The portable one.
  plain,  ///< The tensor cores' tiling in plain OpenCL C, to test it.
  ptx
};

/// What the environment says when a model is compiled. These are for working on the plugin.
struct Settings {
  /// No card has run the PTX yet, so no device gets it unasked.
  TensorCores tensor_cores = TensorCores::off;
  /// A choice of tile for every product, as the counters name it.
  std::string tile{};
  /// Gives each tensor a buffer of its own, so that a checker sees an access that strays into another.
  bool separate_buffers = false;
  /// A folder for the programs' text, and the launches of the last plan.
  std::filesystem::path dump{};

  static Settings from_environment();
  /// Writes a file in `dump`, if that is set.
  void write_dump(const std::string& name, std::string_view text) const;
};

}  // namespace tercet::gpu

#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "plugins/fpga_dla/isa/description.hpp"

namespace tercet::fpga {

#define TERCET_DLA_DECLARE(name, value) inline constexpr int name = value;
TERCET_DLA_CONSTANTS(TERCET_DLA_DECLARE)
#undef TERCET_DLA_DECLARE

inline constexpr int table_entries = 1 << table_index_bits;

/// What an image's `architecture.json` says.
struct Architecture {
  /// The name of the image's folder.
  std::string name;
  double clock_mhz = 0;

#define TERCET_DLA_DECLARE(name, least, most) int name = 0;
  TERCET_DLA_PARAMETERS(TERCET_DLA_DECLARE)
#undef TERCET_DLA_DECLARE
#define TERCET_DLA_DECLARE(name) bool has_##name = false;
  TERCET_DLA_BLOCKS(TERCET_DLA_DECLARE)
#undef TERCET_DLA_DECLARE

  /// Cycles that the array takes to give one step to all `c_vec` filters of a block.
  int passes() const { return (c_vec + k_vec - 1) / k_vec; }
  int multipliers() const { return tile_slots * c_vec * k_vec; }
  int word_bytes() const { return 2 * c_vec; }
  std::uint64_t memory_bytes() const { return static_cast<std::uint64_t>(memory_megabytes) << 20; }
  /// Every RAM of the design, added up.
  std::int64_t on_chip_bytes() const;
  /// A digest of all that a program depends on: the parameters, the blocks and the instruction format.
  std::uint32_t hash() const;
};

/// Reads `folder`/architecture.json. Throws, naming the file and the key at fault.
Architecture read_architecture(const std::filesystem::path& folder);

}  // namespace tercet::fpga

#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <numeric>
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

#define TERCET_DLA_DECLARE(name, least, most, initial) int name = initial;
  TERCET_DLA_PARAMETERS(TERCET_DLA_DECLARE)
#undef TERCET_DLA_DECLARE
#define TERCET_DLA_DECLARE(name) bool has_##name = false;
  TERCET_DLA_BLOCKS(TERCET_DLA_DECLARE)
#undef TERCET_DLA_DECLARE

  bool is_narrow() const { return stored_feature_bits() < lane_bits; }
  bool is_binary() const { return weight_bits == 1; }
  bool has_winograd() const { return tile_slots == winograd_inputs && !is_binary(); }
  /// "fp16", "fp11" and so on, or "binary".
  std::string format() const { return is_binary() ? "binary" : "fp" + std::to_string(stored_feature_bits()); }

  /// Cycles that the array takes to give one step to all `c_vec` filters of a block.
  int passes() const { return (c_vec + k_vec - 1) / k_vec; }
  /// The array's products in each cycle, or a binary array's adders.
  int multipliers() const { return tile_slots * c_vec * k_vec; }
  int filter_slots() const { return tile_slots * filter_lines; }
  /// The parts of a bias entry: the sum's, a binary array's gain, and the slope.
  int bias_words() const { return bias_sum_words + (is_binary() ? 2 : 1); }
  /// A weight counts 2^this times its integer. A binary one is low in its lane, which leaves room for long sums.
  int weight_shift() const { return is_binary() ? lane_bits / 2 : lane_bits - weight_bits; }
  /// How many bits apart the weights lie that share a multiplier.
  int weight_spacing() const {
    return (wide_operand_bits - 1 - weight_bits) / std::max(products_per_multiplier - 1, 1);
  }

  // Memory holds the top bits of each lane.
  int stored_feature_bits() const { return 6 + mantissa_bits; }
  int stored_weight_bits() const { return is_narrow() || is_binary() ? weight_bits : lane_bits; }
  /// The output lanes whose weights for one step are loaded together.
  int filters_per_word() const { return is_binary() ? std::min(c_vec, lane_bits) : 1; }
  int feature_bytes() const { return (c_vec * stored_feature_bits() + 7) / 8; }
  int filter_bytes() const { return (c_vec * filters_per_word() * stored_weight_bits() + 7) / 8; }
  /// Of a word that has all 16 bits of its lanes.
  int word_bytes() const { return c_vec * lane_bits / 8; }
  /// What the addresses of memory in an instruction count.
  int unit_bytes() const { return std::gcd(std::gcd(feature_bytes(), filter_bytes()), bus_bytes); }
  /// Whether some words are not one bus word long.
  bool is_packed() const { return unit_bytes() < word_bytes(); }
  /// As far as instructions can address it.
  std::uint64_t memory_bytes() const;

  /// Every RAM of the design, added up.
  std::int64_t on_chip_bytes() const;
  /// A digest of all that a program depends on: the parameters, the blocks and the instruction format.
  std::uint32_t hash() const;
};

/// Throws, naming the keys, if an overlay cannot be built with these numbers.
void check(const Architecture& architecture);

/// The text of its architecture.json.
std::string to_json(const Architecture& architecture);

/// Reads `folder`/architecture.json. Throws, naming the file and the key at fault.
Architecture read_architecture(const std::filesystem::path& folder);

}  // namespace tercet::fpga

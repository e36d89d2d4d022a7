#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "plugins/fpga_dla/isa/architecture.hpp"

namespace tercet::fpga {

#define TERCET_DLA_DECLARE(type, ...) enum class type : std::uint8_t { __VA_ARGS__ };
TERCET_DLA_ENUMS(TERCET_DLA_DECLARE)
#undef TERCET_DLA_DECLARE

using Flag = bool;
using Count = std::int64_t;
using Unsigned = std::int64_t;
using Signed = std::int64_t;
using Modular = std::int64_t;

#define TERCET_DLA_DECLARE(type, name, bits, initial) \
  type name = static_cast<type>(initial);             \
  static constexpr int name##_bits = bits;

struct Load {
  TERCET_DLA_LOAD_FIELDS(TERCET_DLA_DECLARE)
};

struct Compute {
  TERCET_DLA_COMPUTE_FIELDS(TERCET_DLA_DECLARE)

  /// Steps in each output's sum.
  std::int64_t steps() const { return (twice ? 2 : 1) * depth * tap_rows * tap_columns; }
  /// Whether each step takes all the passes of the array.
  bool is_dense() const { return mode != Mode::depthwise && mode != Mode::maximum; }
  /// Whether a tile's slots are neighbours along a row, each with a filter slot of its own.
  bool spreads_over_slots() const { return mode == Mode::winograd || mode == Mode::vector; }
};

struct Instruction {
  TERCET_DLA_HEADER_FIELDS(TERCET_DLA_DECLARE)
  /// `is_compute` says which of the two counts.
  Load load;
  Compute compute;
};

#undef TERCET_DLA_DECLARE

bool has_mode(const Architecture& architecture, Mode mode);

/// The size of every instruction in memory, in bus words.
int instruction_words(const Architecture& architecture);

/// Fills `bytes`, which is `instruction_words` bus words long. Throws, naming the field, if a value does not fit.
void encode(const Instruction& instruction, std::span<std::byte> bytes);

/// Modular fields come back from 0 to 2^bits - 1.
Instruction decode(std::span<const std::byte> bytes);

}  // namespace tercet::fpga

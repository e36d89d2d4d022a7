#include "plugins/fpga_dla/isa/instruction.hpp"

#include <algorithm>
#include <string_view>

#include "tercet/plugin/fail.hpp"

namespace tercet::fpga {
namespace {

#define TERCET_DLA_BITS(type, name, bits, initial) +(bits)  // NOLINT(bugprone-macro-parentheses)
constexpr int instruction_bits =
    TERCET_DLA_HEADER_FIELDS(TERCET_DLA_BITS) +
    std::max(TERCET_DLA_LOAD_FIELDS(TERCET_DLA_BITS), TERCET_DLA_COMPUTE_FIELDS(TERCET_DLA_BITS));
#undef TERCET_DLA_BITS

/// Calls `visit(type, name, bits, member)` for each field that `instruction` has, in order.
template <class AnyInstruction, class Visit>
void for_each_field(AnyInstruction& instruction, Visit visit) {
#define TERCET_DLA_VISIT(type, name, bits, initial) visit(#type, #name, bits, fields.name);
  {
    auto& fields = instruction;
    TERCET_DLA_HEADER_FIELDS(TERCET_DLA_VISIT)
  }
  if (instruction.is_compute) {
    auto& fields = instruction.compute;
    TERCET_DLA_COMPUTE_FIELDS(TERCET_DLA_VISIT)
  } else {
    auto& fields = instruction.load;
    TERCET_DLA_LOAD_FIELDS(TERCET_DLA_VISIT)
  }
#undef TERCET_DLA_VISIT
}

void check_range(std::string_view type, std::string_view name, int bits, std::int64_t value) {
  if (type == "Modular") return;
  const std::int64_t values = std::int64_t{1} << bits;
  const std::int64_t lowest = type == "Signed" ? -values / 2 : 0;
  const std::int64_t least = type == "Count" ? 1 : lowest;
  if (value < least || value >= lowest + values) {
    fail("the overlay's instruction field '{}' holds {} to {}, not {}", name, least, lowest + values - 1, value);
  }
}

}  // namespace

bool has_mode(const Architecture& architecture, Mode mode) {
  switch (mode) {
    case Mode::winograd: return architecture.has_winograd();
    case Mode::depthwise: return !architecture.is_binary();
    case Mode::vector: return architecture.has_recurrent;
    default: return mode == Mode::direct || mode == Mode::maximum;
  }
}

int instruction_words(const Architecture& architecture) {
  const int word_bits = 8 * architecture.bus_bytes;
  return (instruction_bits + word_bits - 1) / word_bits;
}

void encode(const Instruction& instruction, std::span<std::byte> bytes) {
  std::ranges::fill(bytes, std::byte{0});
  int position = 0;
  for_each_field(instruction, [&](std::string_view type, std::string_view name, int bits, auto member) {
    const auto value = static_cast<std::int64_t>(member);
    check_range(type, name, bits, value);
    for (int bit = 0; bit < bits; ++bit, ++position) {
      bytes[position / 8] |= static_cast<std::byte>((value >> bit & 1) << position % 8);
    }
  });
}

Instruction decode(std::span<const std::byte> bytes) {
  Instruction instruction;
  int position = 0;
  for_each_field(instruction, [&]<class Member>(std::string_view type, std::string_view, int bits, Member& member) {
    std::int64_t value = 0;
    for (int bit = 0; bit < bits; ++bit, ++position) {
      value |= (std::to_integer<std::int64_t>(bytes[position / 8]) >> position % 8 & 1) << bit;
    }
    if (type == "Signed") value -= value >> (bits - 1) << bits;
    member = static_cast<Member>(value);
  });
  return instruction;
}

}  // namespace tercet::fpga

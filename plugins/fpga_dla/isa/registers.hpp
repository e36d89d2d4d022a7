#pragma once

#include <cstdint>

#include "plugins/fpga_dla/isa/description.hpp"

namespace tercet::fpga {

#define TERCET_DLA_DECLARE(name) name,
enum class Register : std::uint8_t { TERCET_DLA_REGISTERS(TERCET_DLA_DECLARE) };
enum class Status : std::uint8_t { TERCET_DLA_STATUS_BITS(TERCET_DLA_DECLARE) };
#undef TERCET_DLA_DECLARE

constexpr std::uint32_t byte_offset(Register name) { return 4 * static_cast<std::uint32_t>(name); }
constexpr std::uint32_t mask(Status bit) { return 1U << static_cast<int>(bit); }

}  // namespace tercet::fpga

#pragma once

#include <cstdint>

#include "plugins/fpga_dla/gateware/address_map.hpp"
#include "plugins/fpga_dla/isa/registers.hpp"

namespace tercet::fpga {

#define TERCET_BOARD_DECLARE(name, value) inline constexpr std::uint32_t name = value;
TERCET_BOARD_CONSTANTS(TERCET_BOARD_DECLARE)
#undef TERCET_BOARD_DECLARE

#define TERCET_BOARD_DECLARE(name) name,
enum class BoardRegister : std::uint8_t { TERCET_BOARD_REGISTERS(TERCET_BOARD_DECLARE) };
#undef TERCET_BOARD_DECLARE

constexpr std::uint32_t address_of(Register name) { return overlay_registers + byte_offset(name); }
constexpr std::uint32_t address_of(BoardRegister name) {
  return board_registers + 4 * static_cast<std::uint32_t>(name);
}

}  // namespace tercet::fpga

#pragma once

// The board's addresses, as the host sees them over Etherbone. address_map.py reads these lists for the gateware.
// docs/board.md gives the meanings.

// clang-format off

/// X(name, value). Memory starts at byte address 0.
#define TERCET_BOARD_CONSTANTS(X)       \
  X(board_signature,   0x54435401)      \
  X(board_clock_hz,    60000000)        \
  X(default_port,      1234)            \
  X(overlay_registers, 0x80000000)      \
  X(board_registers,   0x80000800)      \
  X(ticket_shift,      12)              \
  X(ticket_bits,       16)              \
  X(record_words,      252)             \
  X(queued_records,    6)

/// X(name): 32-bit registers, from `board_registers` on.
#define TERCET_BOARD_REGISTERS(X)                                                                   \
  X(signature) X(cycles) X(interrupt) X(reset) X(ticket) X(next_write)                              \
  X(owner) X(lease) X(renewals)                                                                     \
  X(dly_sel) X(rdly_dq_rst) X(rdly_dq_inc) X(rdly_dq_bitslip_rst) X(rdly_dq_bitslip)                \
  X(burstdet_clr) X(burstdet_seen)

// clang-format on

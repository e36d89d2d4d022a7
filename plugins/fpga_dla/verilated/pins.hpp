#pragma once

#include <cstdint>

// What the library and a Verilated model, which is built later by another compiler, both know.
namespace tercet::fpga {

// clang-format off
#define TERCET_DLA_INPUT_PINS(X)                                                                               \
  X(rst) X(s_awvalid) X(s_awaddr) X(s_wvalid) X(s_wdata) X(s_bready) X(s_arvalid) X(s_araddr) X(s_rready)      \
  X(m_arready) X(m_rvalid) X(m_rid) X(m_rlast) X(m_rresp) X(m_awready) X(m_wready) X(m_bvalid) X(m_bresp)

#define TERCET_DLA_OUTPUT_PINS(X)                                                                              \
  X(irq) X(s_awready) X(s_bvalid) X(s_arready) X(s_rvalid) X(s_rdata)                                          \
  X(m_arvalid) X(m_arid) X(m_araddr) X(m_arlen) X(m_rready) X(m_awvalid) X(m_awaddr) X(m_wvalid)
// clang-format on

/// The ports of `dla_top`. No output depends on an input of the same cycle.
struct Pins {
#define TERCET_DLA_DECLARE(name) std::uint32_t name = 0;
  TERCET_DLA_INPUT_PINS(TERCET_DLA_DECLARE)
  TERCET_DLA_OUTPUT_PINS(TERCET_DLA_DECLARE)
#undef TERCET_DLA_DECLARE
  /// Inside the model: a bus word each, and a bit for each of its bytes.
  void* m_rdata = nullptr;
  const void* m_wdata = nullptr;
  const void* m_wstrb = nullptr;
};

/// The model's one exported symbol, `tercet_dla_bridge`.
struct Bridge {
  /// Every register and RAM of the new model holds random bits from `seed`, which is above 0.
  void* (*create)(Pins* pins, int seed);
  /// One clock cycle: takes the inputs, and leaves the next cycle's outputs.
  void (*tick)(void* model, Pins* pins);
  void (*destroy)(void* model);
};

}  // namespace tercet::fpga

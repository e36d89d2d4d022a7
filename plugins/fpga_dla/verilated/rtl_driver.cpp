#include "plugins/fpga_dla/verilated/rtl_driver.hpp"

#include <algorithm>

#include "plugins/fpga_dla/verilated/model_cache.hpp"

namespace tercet::fpga {
namespace {

class RtlDriver final : public Driver {
 public:
  RtlDriver(const Architecture& architecture, BusStalls stalls)
      : bridge_(verilated_model(architecture)),
        memory_(architecture.memory_bytes()),
        bus_(architecture, memory_, stalls),
        model_(bridge_.create(&pins_, static_cast<int>(stalls.seed % 1'000'000'000) + 1), bridge_.destroy) {
    reset();
  }

  std::uint32_t read_register(Register name) override {
    pins_.s_araddr = byte_offset(name);
    pins_.s_arvalid = 1;
    handshake(pins_.s_arready);
    pins_.s_arvalid = 0;
    while (pins_.s_rvalid == 0) tick();
    const std::uint32_t value = pins_.s_rdata;
    tick();
    return value;
  }

  void write_register(Register name, std::uint32_t value) override {
    pins_.s_awaddr = byte_offset(name);
    pins_.s_wdata = value;
    pins_.s_awvalid = pins_.s_wvalid = 1;
    handshake(pins_.s_awready);
    pins_.s_awvalid = pins_.s_wvalid = 0;
    handshake(pins_.s_bvalid);
  }

  void write_memory(std::uint64_t address, std::span<const std::byte> bytes) override {
    std::ranges::copy(bytes, memory_.region(address, bytes.size()).begin());
  }

  void read_memory(std::uint64_t address, std::span<std::byte> bytes) override {
    std::ranges::copy(memory_.region(address, bytes.size()), bytes.begin());
  }

  bool wait_for_interrupt(std::uint64_t cycle_limit) override {
    for (std::uint64_t cycle = 0; cycle < cycle_limit && pins_.irq == 0; ++cycle) tick();
    return pins_.irq != 0;
  }

  void reset() override {
    pins_ = {.rst = 1,
             .s_bready = 1,
             .s_rready = 1,
             .m_rdata = pins_.m_rdata,
             .m_wdata = pins_.m_wdata,
             .m_wstrb = pins_.m_wstrb};
    bus_.drop_requests();
    bridge_.tick(model_.get(), &pins_);
    pins_.rst = 0;
  }

 private:
  void tick() {
    bus_.serve(pins_);
    bridge_.tick(model_.get(), &pins_);
  }

  /// Runs through the first cycle in which `pin` is high.
  void handshake(const std::uint32_t& pin) {
    while (pin == 0) tick();
    tick();
  }

  const Bridge& bridge_;
  DeviceMemory memory_;
  MemoryModel bus_;
  Pins pins_;
  std::unique_ptr<void, void (*)(void*)> model_;
};

}  // namespace

std::unique_ptr<Driver> make_rtl_driver(const Architecture& architecture, BusStalls stalls) {
  return std::make_unique<RtlDriver>(architecture, stalls);
}

}  // namespace tercet::fpga

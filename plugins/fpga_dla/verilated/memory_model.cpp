#include "plugins/fpga_dla/verilated/memory_model.hpp"

#include <algorithm>
#include <cstring>

namespace tercet::fpga {
namespace {

constexpr std::uint32_t okay = 0;
constexpr std::uint32_t decode_error = 3;

}  // namespace

MemoryModel::MemoryModel(const Architecture& architecture, DeviceMemory& memory, BusStalls stalls)
    : memory_(memory),
      word_bytes_(architecture.bus_bytes),
      latency_(architecture.memory_latency),
      stall_percent_(stalls.percent),
      random_(stalls.seed) {}

void MemoryModel::serve(Pins& pins) {
  ++cycle_;
  pins.m_arready = !stalls();
  if (pins.m_arvalid && pins.m_arready) {
    reads_.push_back({cycle_ + latency_, pins.m_araddr, pins.m_arlen + 1, pins.m_arid});
  }
  pins.m_awready = !stalls();
  if (pins.m_awvalid && pins.m_awready) write_addresses_.push_back(pins.m_awaddr);

  const bool can_read = !read_refused_ && !reads_.empty() && reads_.front().due <= cycle_ && !stalls();
  pins.m_wready = pins.m_wvalid && !(can_read && wrote_last_) && !stalls();
  wrote_last_ = pins.m_wready;
  if (pins.m_wready) {
    const auto* word = static_cast<const std::byte*>(pins.m_wdata);
    const auto* strobes = static_cast<const std::uint8_t*>(pins.m_wstrb);
    writes_.push_back({cycle_ + latency_, {word, word + word_bytes_}, {strobes, strobes + word_bytes_ / 8}});
  }

  // A word on offer stays until it is taken.
  pins.m_rvalid = read_refused_;
  if (can_read && !pins.m_wready) offer_read(pins);
  read_refused_ = pins.m_rvalid && !pins.m_rready;

  pins.m_bvalid = !writes_.empty() && !write_addresses_.empty() && writes_.front().due <= cycle_ && !stalls();
  if (pins.m_bvalid) acknowledge_write(pins);
}

void MemoryModel::offer_read(Pins& pins) {
  Read& read = reads_.front();
  const bool inside = memory_.contains(read.address, word_bytes_);
  if (inside) std::memcpy(pins.m_rdata, memory_.region(read.address, word_bytes_).data(), word_bytes_);
  pins.m_rvalid = 1;
  pins.m_rid = read.id;
  pins.m_rresp = inside ? okay : decode_error;
  pins.m_rlast = --read.words == 0;
  read.address += word_bytes_;
  if (pins.m_rlast) reads_.pop_front();
}

void MemoryModel::acknowledge_write(Pins& pins) {
  const std::uint64_t address = write_addresses_.front();
  const bool inside = memory_.contains(address, word_bytes_);
  if (inside) {
    const Write& write = writes_.front();
    const std::span<std::byte> bytes = memory_.region(address, word_bytes_);
    for (std::size_t byte = 0; byte < word_bytes_; ++byte) {
      if ((write.strobes[byte / 8] >> byte % 8 & 1) != 0) bytes[byte] = write.word[byte];
    }
  }
  pins.m_bresp = inside ? okay : decode_error;
  write_addresses_.pop_front();
  writes_.pop_front();
}

void MemoryModel::drop_requests() {
  reads_.clear();
  write_addresses_.clear();
  writes_.clear();
  read_refused_ = false;
}

}  // namespace tercet::fpga

#include "plugins/fpga_dla/isa/packing.hpp"

#include <algorithm>

#include "tercet/plugin/axes.hpp"

namespace tercet::fpga {

void Packing::pack(std::span<const std::uint16_t> words, std::span<std::byte> packed) const {
  if (bits == lane_bits) {
    std::ranges::copy(std::as_bytes(words), packed.begin());
    return;
  }
  auto next = packed.begin();
  for (; !words.empty(); words = words.subspan(lanes)) {
    std::uint32_t waiting = 0;
    int count = 0;
    for (const std::uint16_t lane : words.first(lanes)) {
      waiting |= static_cast<std::uint32_t>(lane) >> (lane_bits - bits) << count;
      for (count += bits; count >= 8; count -= 8, waiting >>= 8) *next++ = static_cast<std::byte>(waiting);
    }
    if (count > 0) *next++ = static_cast<std::byte>(waiting);
  }
}

void Packing::unpack(std::span<const std::byte> packed, std::span<std::uint16_t> words) const {
  if (bits == lane_bits) {
    std::ranges::copy(packed.first(words.size_bytes()), std::as_writable_bytes(words).begin());
    return;
  }
  auto next = packed.begin();
  for (; !words.empty(); words = words.subspan(lanes)) {
    std::uint32_t waiting = 0;
    int count = 0;
    for (std::uint16_t& lane : words.first(lanes)) {
      for (; count < bits; count += 8) waiting |= std::to_integer<std::uint32_t>(*next++) << count;
      lane = waiting << (lane_bits - bits);
      waiting >>= bits;
      count -= bits;
    }
  }
}

Packing packing_of(const Architecture& architecture, Target target) {
  switch (target) {
    case Target::features: return {architecture.c_vec, architecture.stored_feature_bits()};
    case Target::filters:
    case Target::depthwise_filters:
      return {architecture.c_vec * architecture.filters_per_word(), architecture.stored_weight_bits()};
    default: return {architecture.c_vec, lane_bits};
  }
}

Bytes pack_for_bus(const Architecture& architecture, Target target, std::span<const std::uint16_t> words) {
  const Packing packing = packing_of(architecture, target);
  Bytes packed(round_up(std::ssize(words) / packing.lanes * packing.bytes(), architecture.bus_bytes));
  packing.pack(words, packed);
  return packed;
}

std::int64_t bus_words_read(const Architecture& architecture, const Load& load) {
  if (!architecture.is_packed()) return load.planes * load.rows * load.words;
  const std::int64_t size = load.words * packing_of(architecture, load.target).bytes() / architecture.unit_bytes();
  std::int64_t count = 0;
  for (std::int64_t plane = 0; plane < load.planes; ++plane) {
    for (std::int64_t row = 0; row < load.rows; ++row) {
      BusWordCounter counter(architecture);
      counter.add(load.source + plane * load.source_plane_stride + row * load.source_row_stride, size);
      count += counter.count();
    }
  }
  return count;
}

}  // namespace tercet::fpga

#pragma once

#include <cstdint>
#include <vector>

#include "plugins/fpga_dla/isa/half.hpp"
#include "plugins/fpga_dla/isa/instruction.hpp"

namespace tercet::fpga {

/// The overlay's memories. Every index wraps around, so none is out of range.
class OnChip {
 public:
  explicit OnChip(const Architecture& architecture);

  const Architecture& architecture() const { return architecture_; }

  /// Stores the word that a load reads as its `index`th, unpacked. `address` is its place if it is a feature.
  void store(const Load& load, std::int64_t index, std::int64_t address, const std::uint16_t* word);

  Half* features(std::int64_t address) { return &buffer_[feature_place(address)]; }
  const Half* features(std::int64_t address) const { return &buffer_[feature_place(address)]; }

  /// By input lane, and then by output lane. Depthwise weights stand where the first input lane's would.
  const std::int16_t* filters(std::int64_t slot) const { return &filters_[filter_place(slot)]; }

  /// Each has one element per lane.
  const std::uint64_t* biases_and_exponents(std::int64_t entry) const { return &biases_[bias_place(entry)]; }
  const Half* gains(std::int64_t entry) const { return &gains_[bias_place(entry)]; }
  const Half* slopes(std::int64_t entry) const { return &slopes_[bias_place(entry)]; }
  const Half* table_bases(int entry) const { return &table_[2 * entry * lanes_]; }
  const Half* table_slopes(int entry) const { return table_bases(entry) + lanes_; }

 private:
  static constexpr std::int64_t buffer_addresses = std::int64_t{1} << Compute::input_bits;

  std::int64_t feature_place(std::int64_t address) const { return (address & (buffer_addresses - 1)) * lanes_; }
  std::int64_t filter_place(std::int64_t slot) const { return slot % filter_slots_ * lanes_ * lanes_; }
  std::int64_t bias_place(std::int64_t entry) const { return (entry & (architecture_.bias_entries - 1)) * lanes_; }

  void store_weights(std::int64_t first, std::int64_t stride, const std::uint16_t* word);
  void store_bias_part(std::int64_t entry, int part, const std::uint16_t* word);

  Architecture architecture_;
  std::int64_t lanes_;
  std::int64_t filter_slots_;
  std::vector<Half> buffer_;
  std::vector<std::int16_t> filters_;
  std::vector<std::uint64_t> biases_;
  std::vector<Half> gains_;
  std::vector<Half> slopes_;
  std::vector<Half> table_;
};

}  // namespace tercet::fpga

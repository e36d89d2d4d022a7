#include "plugins/fpga_dla/emulator/on_chip.hpp"

#include <algorithm>

namespace tercet::fpga {

OnChip::OnChip(const Architecture& architecture)
    : architecture_(architecture),
      lanes_(architecture.c_vec),
      filter_slots_(architecture.filter_slots()),
      buffer_(buffer_addresses * lanes_),
      filters_(filter_slots_ * lanes_ * lanes_),
      biases_(architecture.bias_entries * lanes_),
      gains_(biases_.size()),
      slopes_(biases_.size()),
      table_(2 * table_entries * lanes_) {}

void OnChip::store(const Load& load, std::int64_t index, std::int64_t address, const std::uint16_t* word) {
  const std::int64_t first_slot = architecture_.tile_slots * load.destination;
  const int parts = architecture_.bias_words();
  switch (load.target) {
    case Target::features: std::copy_n(word, lanes_, features(address)); break;
    case Target::filters:
      for (std::int64_t count = architecture_.filters_per_word(), filter = index * count; count > 0;
           --count, ++filter) {
        store_weights(filter_place(first_slot + filter / lanes_) + filter % lanes_, lanes_, word);
        word += lanes_;
      }
      break;
    case Target::depthwise_filters: store_weights(filter_place(first_slot + index), 1, word); break;
    case Target::biases: store_bias_part(load.destination + index / parts, index % parts, word); break;
    case Target::table:
      std::copy_n(word, lanes_, &table_[(2 * load.destination + index) % (2 * table_entries) * lanes_]);
      break;
  }
}

void OnChip::store_weights(std::int64_t first, std::int64_t stride, const std::uint16_t* word) {
  for (std::int64_t lane = 0; lane < lanes_; ++lane) {
    const int weight = static_cast<std::int16_t>(word[lane]) >> (lane_bits - architecture_.weight_bits);
    // One bit is a sign.
    const int value = architecture_.is_binary() ? weight | 1 : weight;
    filters_[first + lane * stride] = static_cast<std::int16_t>(value << architecture_.weight_shift());
  }
}

void OnChip::store_bias_part(std::int64_t entry, int part, const std::uint16_t* word) {
  const std::int64_t first = bias_place(entry);
  if (part >= bias_sum_words) {
    std::copy_n(word, lanes_, &(part == architecture_.bias_words() - 1 ? slopes_ : gains_)[first]);
    return;
  }
  const int shift = 16 * part;
  for (std::int64_t lane = 0; lane < lanes_; ++lane) {
    std::uint64_t& bias = biases_[first + lane];
    bias = (bias & ~(std::uint64_t{0xFFFF} << shift)) | std::uint64_t{word[lane]} << shift;
  }
}

}  // namespace tercet::fpga

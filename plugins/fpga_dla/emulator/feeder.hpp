#pragma once

#include <cstdint>

#include "plugins/fpga_dla/emulator/on_chip.hpp"
#include "plugins/fpga_dla/emulator/slab.hpp"

// Which words the positions and steps of a compute read.
namespace tercet::fpga {

/// An address with its coordinates, or an offset to one. All three wrap at 16 bits.
struct Site {
  std::uint16_t address = 0;
  std::uint16_t y = 0;
  std::uint16_t x = 0;

  Site() = default;
  Site(std::int64_t any_address, std::int64_t any_y, std::int64_t any_x) : address(any_address), y(any_y), x(any_x) {}
  Site operator+(const Site& other) const { return {address + other.address, y + other.y, x + other.x}; }
};

/// The items that the emulator takes at a time, which share each weight. No result depends on it.
inline constexpr int group_items = 6;

/// What gives one position, or in Winograd mode up to four.
struct Item {
  /// Of its first input in the first step of block 0.
  Site site;
  /// Its first position, counted within one block of the slab.
  std::int64_t position = 0;
  /// Zero past the slab's end.
  std::int64_t outputs = 0;
};

inline std::int64_t outputs_per_item(const Compute& compute) {
  return compute.mode == Mode::winograd ? winograd_outputs : 1;
}

inline std::int64_t items_per_row(const Compute& compute) {
  return (compute.width - 1) / outputs_per_item(compute) + 1;
}

inline Item item_at(const Compute& compute, const Slab& slab, std::int64_t index) {
  const std::int64_t row = index / items_per_row(compute);
  if (row >= slab.rows) return {};
  const std::int64_t column = index % items_per_row(compute) * outputs_per_item(compute);
  const RowPlace place = place_of(compute, slab, row);
  const Site site(compute.input + place.image * compute.input_image_stride + place.row * compute.input_row_stride +
                      column * compute.input_column_stride,
                  compute.y_start + place.row * compute.y_step, compute.x_start + column * compute.x_step);
  return {site, row * compute.width + column, std::min(outputs_per_item(compute), compute.width - column)};
}

/// Walks the steps of a sum in order.
class Steps {
 public:
  explicit Steps(const Compute& compute) : compute_(&compute) {}

  bool done() const { return index_ == compute_->steps(); }
  std::int64_t index() const { return index_; }

  Site offset(std::int64_t block) const {
    return {block * compute_->input_block_stride + depth_ * compute_->depth_stride + row_ * compute_->tap_row_stride +
                column_ * compute_->tap_column_stride,
            row_ * compute_->tap_y_step, column_ * compute_->tap_x_step};
  }

  void advance() {
    ++index_;
    if (++column_ < compute_->tap_columns) return;
    column_ = 0;
    if (++row_ < compute_->tap_rows) return;
    row_ = 0;
    if (++depth_ == compute_->depth) depth_ = 0;
  }

 private:
  const Compute* compute_;
  std::int64_t index_ = 0;
  std::int64_t depth_ = 0;
  std::int64_t row_ = 0;
  std::int64_t column_ = 0;
};

/// The word at `site`, or `padding` outside the compute's limits.
inline const Half* word_at(const OnChip& chip, const Compute& compute, Site site, const Half* padding) {
  return site.y < compute.y_limit && site.x < compute.x_limit ? chip.features(site.address) : padding;
}

}  // namespace tercet::fpga

#pragma once

#include "plugins/fpga_dla/compiler/sweep.hpp"

// The instructions for one tile of a sweep.
namespace tercet::fpga {

/// The most rows or columns of a tile or of anything in the buffer, so that no 16-bit coordinate wraps into it.
inline constexpr std::int64_t longest_side = 1 << 15;

struct Range {
  std::int64_t first = 0;
  std::int64_t count = 1;

  std::int64_t end() const { return first + count; }
  bool operator==(const Range&) const = default;
};

/// Part of a sweep's positions, or of a storage's words.
struct Box {
  Range blocks;
  Range images;
  Range rows;
  Range columns;

  std::int64_t words() const { return blocks.count * images.count * rows.count * columns.count; }
  bool operator==(const Box&) const = default;
};

/// A box of a storage that lies densely from an address on. An axis of size 1 has stride 0, so it broadcasts.
struct Region {
  std::int64_t address = 0;
  Box box;

  std::int64_t column_stride() const { return box.columns.count > 1 ? 1 : 0; }
  std::int64_t row_stride() const { return box.rows.count > 1 ? box.columns.count : 0; }
  std::int64_t image_stride() const { return box.images.count > 1 ? box.rows.count * box.columns.count : 0; }
  std::int64_t block_stride() const { return box.images.count * box.rows.count * box.columns.count; }
  std::int64_t at(std::int64_t block, std::int64_t image, std::int64_t row, std::int64_t column) const;
};

/// All of a storage's words for these images, in the rows of a view of it.
Box whole_box(const Storage& storage, const View& view, Range images);

/// What a tile reads: never empty, and as wide as the storage if it has several images.
Box input_box(const Sweep& sweep, const Storage& input, const Box& tile);
Box operand_box(const Sweep& sweep, const Storage& operand, const Box& tile);

/// Copies all of `to` from `from`, which counts from the byte `base` of memory.
Load feature_load(const Architecture& architecture, std::int64_t base, const Region& from, const Region& to);

/// Makes the compute's output count from the byte `base` of memory.
void write_to_memory(const Architecture& architecture, std::int64_t base, Compute& compute);

/// It writes to the buffer. The filter line and the bias entry are left to the caller.
Compute tile_compute(const Architecture& architecture, const Sweep& sweep, Mode mode, const Box& tile,
                     const Region& input, const Region& operand, const Region& output);

}  // namespace tercet::fpga

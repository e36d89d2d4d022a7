#pragma once

#include <array>
#include <span>
#include <vector>

#include "plugins/cpu/row_kernel.hpp"

namespace tercet::cpu {

/// Walks views of one shape together, in two-dimensional blocks that fit the first level cache.
class LoopNest {
 public:
  static constexpr std::size_t max_operands = 8;
  using Offsets = std::array<Index, max_operands>;

  struct Block {
    Index rows;
    Index columns;
    /// Where it starts in each operand, in elements.
    Offsets offsets;
  };

  /// Follows the first operand's order in memory. With `transposing`, a block's rows are the axis along which the
  /// second operand is contiguous, so that both are read and written in whole lines.
  explicit LoopNest(std::span<const View> operands, bool transposing = false);

  Index row_stride(std::size_t operand) const { return rows_.strides[operand]; }
  Index column_stride(std::size_t operand) const { return columns_.strides[operand]; }

  /// Calls `visit(block)` for every block, in parallel. An element costs `cost` times as much as a copy.
  template <class Visit>
  void for_each_block(Workers& workers, Index cost, const Visit& visit) const {
    workers.for_ranges(block_count_, cost * block_rows_ * block_columns_, [&](Index begin, Index end, int) {
      for (Index index = begin; index < end; ++index) visit(block(index));
    });
  }

  /// A nest of at most two loops can be walked in parts: by its rows, or by its elements if it has one row.
  bool is_flat() const { return outer_.empty(); }
  Index flat_rows() const { return rows_.size > 1 ? rows_.size : columns_.size; }
  Index flat_columns() const { return rows_.size > 1 ? columns_.size : 1; }
  Index flat_stride(std::size_t operand) const { return rows_.size > 1 ? row_stride(operand) : column_stride(operand); }
  void for_each_block_of(Span rows, const std::function<void(const Block&)>& visit) const;

 private:
  struct Loop {
    Index size = 1;
    Offsets strides{};
  };

  Block block(Index index) const;

  /// Innermost first.
  std::vector<Loop> outer_;
  Loop rows_;
  Loop columns_;
  Index block_rows_ = 1;
  Index block_columns_ = 1;
  Index block_count_ = 0;
};

/// The offsets of the positions of some axes of a view, in row-major order.
class AxisWalk {
 public:
  AxisWalk(const View& view, const Ints& axes);

  Index size() const { return size_; }
  bool is_consecutive() const { return sizes_.size() == 1 && strides_[0] == 1; }
  /// A number of positions, from this one on, whose offsets are consecutive; at least 1.
  Index run_from(Index position) const { return strides_[0] == 1 ? sizes_[0] - position % sizes_[0] : 1; }
  /// Whether no offset is below the one before it.
  bool is_rising() const;
  /// From the lowest offset to past the highest.
  Span extent() const;
  Index offset(Index position) const;
  /// Those of `count` positions from `first` on.
  void fill(Index first, Index count, Index* offsets) const;
  std::vector<Index> all() const;

 private:
  /// Innermost first, never empty, and merged where one stride serves two axes.
  Ints sizes_{1};
  Ints strides_{0};
  Index size_ = 1;
};

}  // namespace tercet::cpu

#pragma once

#include "plugins/cpu/loop_nest.hpp"

namespace tercet::cpu {

/// Where a block lies. The strides are in elements.
struct Strided {
  std::byte* data;
  Index row_stride;
  Index column_stride;
  ElementType type;

  Strided from(Index row, Index column) const {
    return {data + (row * row_stride + column * column_stride) * static_cast<Index>(size_of(type)), row_stride,
            column_stride, type};
  }
};

/// One operand's part of a block of `nest`.
Strided block_of(const Frame& frame, const LoopNest& nest, const LoopNest::Block& block, std::size_t operand,
                 Address address, ElementType type);

void copy_block(Strided to, Strided from, Index rows, Index columns);

/// A step that copies between two views of one shape and type.
class Copy {
 public:
  Copy(const View& to, const View& from);
  void operator()(const Frame& frame) const;

 private:
  LoopNest nest_;
  Address to_;
  Address from_;
  ElementType type_;
};

}  // namespace tercet::cpu

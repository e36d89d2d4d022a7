#include "plugins/cpu/copy.hpp"

#include <algorithm>

#include "plugins/cpu/simd/rearrange.hpp"
#include "tercet/plugin/type_dispatch.hpp"

namespace tercet::cpu {

Strided block_of(const Frame& frame, const LoopNest& nest, const LoopNest::Block& block, std::size_t operand,
                 Address address, ElementType type) {
  return {frame.at<std::byte>(address) + block.offsets[operand] * static_cast<Index>(size_of(type)),
          nest.row_stride(operand), nest.column_stride(operand), type};
}

void copy_block(Strided to, Strided from, Index rows, Index columns) {
  if (size_of(to.type) == sizeof(float) && to.column_stride == 1) {
    return rearrange({reinterpret_cast<const float*>(from.data), from.row_stride, from.column_stride,
                      reinterpret_cast<float*>(to.data), to.row_stride, rows, columns});
  }
  with_width(to.type, [=]<class T>(T) {
    for (Index row = 0; row < rows; ++row) {
      T* const target = reinterpret_cast<T*>(to.data) + row * to.row_stride;
      const T* const source = reinterpret_cast<const T*>(from.data) + row * from.row_stride;
      if (to.column_stride == 1 && from.column_stride == 0) {
        std::fill_n(target, columns, T{*source});
        continue;
      }
      for (Index column = 0; column < columns; ++column)
        target[column * to.column_stride] = source[column * from.column_stride];
    }
  });
}

Copy::Copy(const View& to, const View& from)
    : nest_(std::array{to, from}, true), to_(to.address), from_(from.address), type_(to.type) {}

void Copy::operator()(const Frame& frame) const {
  nest_.for_each_block(frame.workers, 1, [&](const LoopNest::Block& block) {
    copy_block(block_of(frame, nest_, block, 0, to_, type_), block_of(frame, nest_, block, 1, from_, type_), block.rows,
               block.columns);
  });
}

}  // namespace tercet::cpu

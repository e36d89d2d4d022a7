#include "plugins/cpu/copy.hpp"

#include "plugins/cpu/simd/rearrange.hpp"
#include "tercet/plugin/type_dispatch.hpp"

namespace tercet::cpu {

Copy::Copy(const View& to, const View& from)
    : nest_(std::array{to, from}, true), to_(to.address), from_(from.address), type_(to.type) {}

void Copy::operator()(const Frame& frame) const {
  const Index to_step = nest_.column_stride(0);
  const Index from_step = nest_.column_stride(1);
  if (size_of(type_) == sizeof(float) && to_step == 1) {
    return nest_.for_each_block(frame.workers, 1, [&](const LoopNest::Block& block) {
      rearrange({frame.at(from_) + block.offsets[1], nest_.row_stride(1), from_step, frame.at(to_) + block.offsets[0],
                 nest_.row_stride(0), block.rows, block.columns});
    });
  }
  with_width(type_, [&]<class T>(T) {
    nest_.for_each_block(frame.workers, 1, [&](const LoopNest::Block& block) {
      for (Index row = 0; row < block.rows; ++row) {
        T* const to = frame.at<T>(to_) + block.offsets[0] + row * nest_.row_stride(0);
        const T* const from = frame.at<T>(from_) + block.offsets[1] + row * nest_.row_stride(1);
        for (Index column = 0, end = block.columns; column < end; ++column)
          to[column * to_step] = from[column * from_step];
      }
    });
  });
}

}  // namespace tercet::cpu

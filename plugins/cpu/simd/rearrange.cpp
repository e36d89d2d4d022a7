#include "plugins/cpu/simd/rearrange.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plugins/cpu/simd/rearrange.cpp"
#include <hwy/foreach_target.h>

#include <cstring>

#include "plugins/cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE void transpose(Vector (&square)[lanes]) {
  TERCET_UNROLL for (Index round = 1; round < lanes; round *= 2) {
    Vector mixed[lanes];
    TERCET_UNROLL for (Index i = 0; i < lanes / 2; ++i) {
      mixed[2 * i] = hn::InterleaveWholeLower(tag, square[i], square[i + lanes / 2]);
      mixed[2 * i + 1] = hn::InterleaveWholeUpper(tag, square[i], square[i + lanes / 2]);
    }
    TERCET_UNROLL for (Index i = 0; i < lanes; ++i) square[i] = mixed[i];
  }
}

void copy_transposed(const Rearrangement job) {
  for (Index row = 0; row < job.rows; row += lanes) {
    const Index rows = job.rows - row;
    for (Index column = 0; column < job.columns; column += lanes) {
      const Index columns = job.columns - column;
      Vector square[lanes];
      TERCET_UNROLL for (Index j = 0; j < lanes; ++j) {
        square[j] = j < columns ? load(job.from + row + (column + j) * job.column_stride, rows) : hn::Zero(tag);
      }
      transpose(square);
      TERCET_UNROLL for (Index i = 0; i < lanes; ++i) {
        if (i < rows) store(square[i], job.to + (row + i) * job.to_stride + column, job.pad ? lanes : columns);
      }
    }
  }
}

/// The shuffle of two groups of channels, or one axis of a pixel shuffle.
void interleave_pair(const Rearrangement job) {
  const float* const second = job.from + job.column_stride;
  for (Index row = 0; row < job.rows; row += lanes) {
    const Index start = std::min(row, job.rows - lanes);
    hn::StoreInterleaved2(load(job.from + start), load(second + start), tag, job.to + 2 * start);
  }
}

void copy_rows(const Rearrangement job) {
  for (Index row = 0; row < job.rows; ++row) {
    const float* const from = job.from + row * job.row_stride;
    float* const to = job.to + row * job.to_stride;
    for (Index column = 0; column < job.columns; column += lanes) {
      const Index count = job.columns - column;
      store(load(from + column, count), to + column, job.pad ? lanes : count);
    }
  }
}

void fill_rows(const Rearrangement job) {
  for (Index row = 0; row < job.rows; ++row) {
    const Vector value = hn::BroadcastLane<0>(load(job.from + row * job.row_stride, 1));
    for (Index column = 0; column < job.columns; column += lanes) {
      store(value, job.to + row * job.to_stride + column, job.columns - column);
    }
  }
}

void copy_scattered(const Rearrangement job) {
  for (Index row = 0; row < job.rows; ++row) {
    float* const to = job.to + row * job.to_stride;
    if (job.pad) store(hn::Zero(tag), to + (job.columns - 1) / lanes * lanes);
    for (Index column = 0; column < job.columns; ++column) {
      std::memcpy(to + column, job.from + row * job.row_stride + column * job.column_stride, sizeof(float));
    }
  }
}

void copy(const Rearrangement& job) {
  if (job.column_stride == 1 || job.columns == 1) return copy_rows(job);
  if (job.column_stride == 0 && !job.pad) return fill_rows(job);
  if (job.row_stride != 1) return copy_scattered(job);
  if (job.columns == 2 && job.to_stride == 2 && job.rows >= lanes) return interleave_pair(job);
  copy_transposed(job);
}

}  // namespace
}  // namespace tercet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercet::cpu {

HWY_EXPORT(copy);

void rearrange(const Rearrangement& job) { HWY_DYNAMIC_DISPATCH(copy)(job); }

}  // namespace tercet::cpu
#endif

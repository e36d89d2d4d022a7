#include "plugins/cpu/simd/narrow_rows.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plugins/cpu/simd/narrow_rows.cpp"
#include <hwy/foreach_target.h>

#include "plugins/cpu/simd/words-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::cpu::HWY_NAMESPACE {
namespace {

constexpr hn::Rebind<std::int16_t, Tag> narrow_tag;

void raise_all(const float* rows, Index count, Index width, float* peaks) {
  for (const float* row = rows; row != rows + count * width; row += width) {
    for (Index column = 0; column < width; column += lanes) {
      const Vector weight = load(row + column);
      const Vector size = hn::IfThenElse(hn::IsNaN(weight), hn::Inf(tag), hn::Abs(weight));
      store(hn::Max(load(peaks + column), size), peaks + column);
    }
  }
}

float narrow(const float* row, const float* factors, Index width, std::int16_t* to) {
  const auto weight = [&](Index column) TERCET_INLINE { return hn::Mul(load(row + column), load(factors + column)); };
  Vector peaks = splat(0x1p-100F);
  for (Index column = 0; column < width; column += lanes) peaks = hn::Max(peaks, hn::Abs(weight(column)));
  const float unit = hn::ReduceMax(tag, peaks) / std::numeric_limits<std::int16_t>::max();
  for (Index column = 0; column < width; column += lanes) {
    hn::StoreU(hn::DemoteTo(narrow_tag, hn::NearestInt(hn::Mul(weight(column), splat(1 / unit)))), narrow_tag,
               to + column);
  }
  return unit;
}

template <int Vectors>
HWY_INLINE void add_columns(const std::int16_t* rows, const Index* offsets, const float* factors, Index count,
                            float* sums) {
  Vector totals[Vectors];
  TERCET_UNROLL for (int v = 0; v < Vectors; ++v) totals[v] = load(sums + v * lanes);
  for (Index row = 0; row < count; ++row) {
    TERCET_UNROLL for (int v = 0; v < Vectors; ++v) {
      const auto weights = hn::PromoteTo(whole_tag, hn::LoadU(narrow_tag, rows + offsets[row] + v * lanes));
      totals[v] = hn::MulAdd(hn::ConvertTo(tag, weights), splat(factors[row]), totals[v]);
    }
  }
  TERCET_UNROLL for (int v = 0; v < Vectors; ++v) store(totals[v], sums + v * lanes);
}

void add_rows(const std::int16_t* rows, const Index* offsets, const float* factors, Index count, Index width,
              float* sums) {
  Index column = 0;
  for (; column + 4 * lanes <= width; column += 4 * lanes)
    add_columns<4>(rows + column, offsets, factors, count, sums + column);
  for (; column < width; column += lanes) add_columns<1>(rows + column, offsets, factors, count, sums + column);
}

}  // namespace
}  // namespace tercet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercet::cpu {

HWY_EXPORT(raise_all);
HWY_EXPORT(narrow);
HWY_EXPORT(add_rows);

void raise_peaks(const float* rows, Index count, Index width, float* peaks) {
  HWY_DYNAMIC_DISPATCH(raise_all)(rows, count, width, peaks);
}

float narrow_row(const float* row, const float* factors, Index width, std::int16_t* to) {
  return HWY_DYNAMIC_DISPATCH(narrow)(row, factors, width, to);
}

void add_narrow_rows(const std::int16_t* rows, const Index* offsets, const float* factors, Index count, Index width,
                     float* sums) {
  HWY_DYNAMIC_DISPATCH(add_rows)(rows, offsets, factors, count, width, sums);
}

}  // namespace tercet::cpu
#endif

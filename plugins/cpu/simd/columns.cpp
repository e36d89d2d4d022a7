#include "plugins/cpu/simd/columns.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plugins/cpu/simd/columns.cpp"
#include <hwy/foreach_target.h>

#include "plugins/cpu/simd/functions-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::cpu::HWY_NAMESPACE {
namespace {

/// One vector of a block's columns.
struct Strip {
  NormBlock block;
  Index column;

  HWY_INLINE Vector of(const float* row) const { return load(row + column, block.columns - column); }
  HWY_INLINE Vector in(Index row) const { return of(block.x + row * block.x_stride); }
  HWY_INLINE Vector out(Index row) const { return of(block.out + row * block.out_stride); }
  HWY_INLINE void put(Index row, Vector value) const {
    store(value, block.out + row * block.out_stride + column, block.columns - column);
  }

  template <class Term>
  HWY_INLINE Vector sum(Term term) const {
    Vector even = hn::Zero(tag);
    Vector odd = block.rows % 2 != 0 ? term(block.rows - 1) : hn::Zero(tag);
    for (Index row = 0; row + 1 < block.rows; row += 2) {
      even = hn::Add(even, term(row));
      odd = hn::Add(odd, term(row + 1));
    }
    return hn::Add(even, odd);
  }
};

void moments(const NormBlock& block) {
  for (Strip strip{block, 0}; strip.column < block.columns; strip.column += lanes) {
    const Vector rows = splat(static_cast<float>(block.rows));
    Vector mean = hn::Div(strip.sum([&](Index row) TERCET_INLINE { return strip.in(row); }), rows);
    const auto centred = [&](Index row) TERCET_INLINE { return hn::Sub(strip.in(row), mean); };
    const auto squared = [&](Index row) TERCET_INLINE { return hn::Mul(centred(row), centred(row)); };
    Vector squares = strip.sum(squared);
    const auto flat = hn::Lt(squares, hn::Mul(hn::Mul(rows, splat(nearly_flat)), hn::Mul(mean, mean)));
    if (!hn::AllFalse(tag, flat)) {
      mean = hn::MaskedAddOr(mean, flat, mean, hn::Div(strip.sum(centred), rows));
      squares = strip.sum(squared);
    }
    strip.put(0, mean);
    strip.put(1, squares);
  }
}

void softmax(const NormBlock& block) {
  for (Strip strip{block, 0}; strip.column < block.columns; strip.column += lanes) {
    Vector peak = hn::Neg(hn::Inf(tag));
    for (Index row = 0; row < strip.block.rows; ++row) peak = at_least(peak, strip.in(row));
    const Vector total = strip.sum([&](Index row) TERCET_INLINE {
      const Vector weight = flushed_exp(hn::Sub(strip.in(row), peak));
      strip.put(row, weight);
      return weight;
    });
    const Vector share = hn::Div(splat(1), total);
    for (Index row = 0; row < strip.block.rows; ++row) strip.put(row, hn::Mul(strip.out(row), share));
  }
}

}  // namespace
}  // namespace tercet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercet::cpu {

HWY_EXPORT(moments);
HWY_EXPORT(softmax);

void column_moments(const NormBlock& block) { HWY_DYNAMIC_DISPATCH(moments)(block); }
void softmax_columns(const NormBlock& block) { HWY_DYNAMIC_DISPATCH(softmax)(block); }

}  // namespace tercet::cpu
#endif

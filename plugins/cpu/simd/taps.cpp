#include "plugins/cpu/simd/taps.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plugins/cpu/simd/taps.cpp"
#include <hwy/foreach_target.h>

#include "plugins/cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::cpu::HWY_NAMESPACE {
namespace {

template <Combine How>
HWY_INLINE Vector identity() {
  if constexpr (How == Combine::maximum) return hn::Neg(hn::Inf(tag));
  if constexpr (How == Combine::minimum) return hn::Inf(tag);
  return hn::Zero(tag);
}

template <Combine How>
HWY_INLINE Vector join(Vector total, Vector x) {
  if constexpr (How == Combine::maximum) return maximum(total, x);
  if constexpr (How == Combine::minimum) return minimum(total, x);
  return hn::Add(total, x);
}

/// `Vectors` vectors of one pixel, each of `count` elements.
template <Combine How, int Vectors>
HWY_INLINE void combine_vectors(const Taps& taps, const float* x, float* out, Index channel, Index count) {
  Vector totals[Vectors];
  TERCET_UNROLL for (int v = 0; v < Vectors; ++v) totals[v] = identity<How>();
  for (Index tap = 0; tap < taps.count; ++tap) {
    TERCET_UNROLL for (int v = 0; v < Vectors; ++v) {
      const Index place = channel + v * lanes;
      const Vector value = load(x + taps.offsets[tap] + place, count);
      if constexpr (How == Combine::weighted_sum) {
        totals[v] = hn::MulAdd(value, splat(taps.weights[tap]), totals[v]);
      } else if constexpr (How == Combine::filter) {
        totals[v] = hn::MulAdd(value, load(taps.weights + taps.weight_offsets[tap] + place, count), totals[v]);
      } else {
        totals[v] = join<How>(totals[v], value);
      }
    }
  }
  TERCET_UNROLL for (int v = 0; v < Vectors; ++v) {
    float* const to = out + channel + v * lanes;
    const Vector result = hn::Mul(totals[v], splat(taps.scale));
    store(taps.accumulate ? hn::Add(result, load(to, count)) : result, to, count);
  }
}

template <Combine How>
HWY_NOINLINE void combine_pixels(const Taps taps) {
  for (Index pixel = 0; pixel < taps.pixels; ++pixel) {
    const float* const x = taps.x + pixel * taps.x_step;
    float* const out = taps.out + pixel * taps.out_step;
    Index channel = 0;
    for (; channel + 4 * lanes <= taps.channels; channel += 4 * lanes) {
      combine_vectors<How, 4>(taps, x, out, channel, lanes);
    }
    for (; channel < taps.channels; channel += lanes) {
      combine_vectors<How, 1>(taps, x, out, channel, taps.channels - channel);
    }
  }
}

void combine_all(const Taps& taps) {
  switch (taps.combine) {
    case Combine::sum: return combine_pixels<Combine::sum>(taps);
    case Combine::maximum: return combine_pixels<Combine::maximum>(taps);
    case Combine::minimum: return combine_pixels<Combine::minimum>(taps);
    case Combine::weighted_sum: return combine_pixels<Combine::weighted_sum>(taps);
    case Combine::filter: return combine_pixels<Combine::filter>(taps);
  }
}

void find_winners(const Taps& taps, Index pixel, std::int32_t* winners) {
  const hn::RebindToSigned<Tag> lane_tag;
  for (Index channel = 0; channel < taps.channels; channel += lanes) {
    const Index count = taps.channels - channel;
    const float* const x = taps.x + pixel * taps.x_step + channel;
    const Vector best = load(taps.out + pixel * taps.out_step + channel, count);
    auto winner = hn::Zero(lane_tag);
    for (Index tap = taps.count; tap-- > 0;) {
      const Vector value = load(x + taps.offsets[tap], count);
      const auto wins = hn::RebindMask(lane_tag, hn::Or(hn::Eq(value, best), hn::IsNaN(value)));
      winner = hn::IfThenElse(wins, hn::Set(lane_tag, static_cast<std::int32_t>(tap)), winner);
    }
    hn::StoreN(winner, lane_tag, winners + channel, count);
  }
}

template <Combine How>
HWY_INLINE Vector combine_lanewise(const float* x, Index size) {
  Vector total = identity<How>();
  Index place = 0;
  for (; place + lanes <= size; place += lanes) total = join<How>(total, load(x + place));
  return join<How>(total, hn::LoadNOr(identity<How>(), tag, x + place, size - place));
}

float combine_along(Combine combine, const float* x, Index size) {
  if (combine == Combine::sum) return hn::ReduceSum(tag, combine_lanewise<Combine::sum>(x, size));
  const bool largest = combine == Combine::maximum;
  const Vector total =
      largest ? combine_lanewise<Combine::maximum>(x, size) : combine_lanewise<Combine::minimum>(x, size);
  if (!hn::AllFalse(tag, hn::IsNaN(total))) return std::numeric_limits<float>::quiet_NaN();
  return largest ? hn::ReduceMax(tag, total) : hn::ReduceMin(tag, total);
}

/// A row to each lane.
template <Combine How>
void combine_across(const float* x, Index size, Index rows, float scale, float* out) {
  const hn::RebindToSigned<Tag> lane_tag;
  const auto starts = hn::Mul(hn::Iota(lane_tag, 0), hn::Set(lane_tag, static_cast<std::int32_t>(size)));
  for (Index row = 0; row < rows; row += lanes) {
    // Lanes past the last row read the first again.
    const auto places = hn::IfThenElseZero(hn::FirstN(lane_tag, std::min(rows - row, lanes)), starts);
    Vector total = identity<How>();
    for (Index term = 0; term < size; ++term)
      total = join<How>(total, hn::GatherIndex(tag, x + row * size + term, places));
    store(hn::Mul(total, splat(scale)), out + row, rows - row);
  }
}

void combine_short(Combine combine, const float* x, Index size, Index rows, float scale, float* out) {
  if (combine == Combine::sum) return combine_across<Combine::sum>(x, size, rows, scale, out);
  if (combine == Combine::maximum) return combine_across<Combine::maximum>(x, size, rows, scale, out);
  combine_across<Combine::minimum>(x, size, rows, scale, out);
}

}  // namespace
}  // namespace tercet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercet::cpu {

HWY_EXPORT(combine_all);
HWY_EXPORT(find_winners);
HWY_EXPORT(combine_along);
HWY_EXPORT(combine_short);

void combine_taps(const Taps& taps) { HWY_DYNAMIC_DISPATCH(combine_all)(taps); }
void find_maximal_taps(const Taps& taps, Index pixel, std::int32_t* winners) {
  HWY_DYNAMIC_DISPATCH(find_winners)(taps, pixel, winners);
}
float combine_row(Combine combine, const float* x, Index size) {
  return HWY_DYNAMIC_DISPATCH(combine_along)(combine, x, size);
}
void combine_short_rows(Combine combine, const float* x, Index size, Index rows, float scale, float* out) {
  HWY_DYNAMIC_DISPATCH(combine_short)(combine, x, size, rows, scale, out);
}

}  // namespace tercet::cpu
#endif

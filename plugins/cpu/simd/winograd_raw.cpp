#include "plugins/cpu/simd/winograd_raw.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plugins/cpu/simd/winograd_raw.cpp"
#include <hwy/foreach_target.h>

#include <utility>

#include "plugins/cpu/simd/vectors-inl.hpp"
#include "tercet/plugin/winograd_matrices.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::cpu::HWY_NAMESPACE {
namespace {

constexpr int side = raw_filter_tile.side;
constexpr int tiles = raw_filter_tiles;
constexpr Index filter_size = 9 * lanes;
constexpr Index plane_size = tiles * lanes;
/// The filters of so many channels stay in the first level cache for all six rows of planes.
constexpr Index chunk_channels = 32;
constexpr Index prefetch_distance = 2 * chunk_channels * filter_size;

/// The polynomial with these coefficients at one of the points. The filter matrix's divisors are left to the end.
template <int Point>
HWY_INLINE Vector at_point(const float* constant, Index stride) {
  if constexpr (Point == 0) return load(constant);
  if constexpr (Point == side - 1) return load(constant + 2 * stride);
  const Vector x = splat(static_cast<float>(winograd_points<side>()[Point % (side - 1)]));
  return hn::MulAdd(hn::MulAdd(load(constant + 2 * stride), x, load(constant + stride)), x, load(constant));
}

/// Adds one channel's terms to a row of planes.
template <int Row>
HWY_INLINE void add_channel(const float* filter, const float* inputs, Vector (&sums)[side][tiles]) {
  const auto add = [&](int column, Vector weight) TERCET_INLINE {
    TERCET_UNROLL for (int tile = 0; tile < tiles; ++tile) {
      const Vector x = splat(inputs[(Row * side + column) * plane_size + tile * lanes]);
      sums[column][tile] = hn::MulAdd(x, weight, sums[column][tile]);
    }
  };
  const Vector first = at_point<Row>(filter, 3 * lanes);
  add(0, first);
  const Vector last = at_point<Row>(filter + 2 * lanes, 3 * lanes);
  add(side - 1, last);
  const Vector middle = at_point<Row>(filter + lanes, 3 * lanes);
  TERCET_UNROLL for (int column = 1; column < side - 1; column += 2) {
    const auto point = static_cast<float>(winograd_points<side>()[column]);
    const Vector even = hn::MulAdd(last, splat(point * point), first);
    add(column, hn::MulAdd(middle, splat(point), even));
    add(column + 1, hn::NegMulAdd(middle, splat(point), even));
  }
}

template <int Row>
HWY_NOINLINE void add_chunk(const RawFilterProduct& product, Index first, Index end) {
  Vector sums[side][tiles];
  TERCET_UNROLL for (int sum = 0; sum < side * tiles; ++sum) sums[sum / tiles][sum % tiles] = hn::Zero(tag);
  const float* filter = product.filters + first * filter_size;
  // Each row of planes fetches its sixth of a later chunk.
  const float* ahead = filter + prefetch_distance + Row * chunk_channels * filter_size / side;
  for (Index start = first; start < end; start += lanes) {
    const float* inputs = product.inputs + start * side * side * tiles;
    for (const float* const stop = inputs + std::min(lanes, end - start); inputs != stop; ++inputs) {
      prefetch_far(ahead);
      prefetch_far(ahead + lanes);
      add_channel<Row>(filter, inputs, sums);
      filter += filter_size;
      ahead += filter_size / side;
    }
  }
  static constexpr auto matrix = evaluation_matrix<side, 3>(true);
  const auto factor = [](int point) { return matrix[point][point == side - 1 ? 2 : 0]; };
  TERCET_UNROLL for (int sum = 0; sum < side * tiles; ++sum) {
    float* const to = product.outputs + (Row * side * tiles + sum) * lanes;
    store(hn::MulAdd(sums[sum / tiles][sum % tiles], splat(factor(Row) * factor(sum / tiles)), load(to)), to);
  }
}

template <int... Rows>
void add_chunk_to_all(const RawFilterProduct& product, Index first, Index end, std::integer_sequence<int, Rows...>) {
  (add_chunk<Rows>(product, first, end), ...);
}

void multiply_raw(const RawFilterProduct& product) {
  std::fill_n(product.outputs, side * side * plane_size, 0.F);
  for (Index first = 0; first < product.channels; first += chunk_channels) {
    add_chunk_to_all(product, first, std::min(first + chunk_channels, product.channels),
                     std::make_integer_sequence<int, side>());
  }
}

}  // namespace
}  // namespace tercet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercet::cpu {

HWY_EXPORT(multiply_raw);

void multiply_raw_filters(const RawFilterProduct& product) { HWY_DYNAMIC_DISPATCH(multiply_raw)(product); }

}  // namespace tercet::cpu
#endif

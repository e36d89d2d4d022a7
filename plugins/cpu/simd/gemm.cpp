#include "plugins/cpu/simd/gemm.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plugins/cpu/simd/gemm.cpp"
#include <hwy/foreach_target.h>

#include <array>
#include <utility>

#include "plugins/cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::cpu::HWY_NAMESPACE {
namespace {

constexpr int panel_vectors = registers == 32 ? 4 : 2;
/// More rows than this would run out of general registers, one of which points at each row.
constexpr int max_tile_rows = 8;

/// The sums take three quarters of the vector registers.
constexpr int tile_rows_for(int vectors) { return std::min(max_tile_rows, registers * 3 / 4 / vectors); }

/// Spreads the lookahead evenly over the steps of all tiles.
struct Prefetcher {
  const char* address;
  Index step;
};

template <int Rows, int Vectors>
HWY_INLINE void finish_tile(const PanelProduct& product, Index first_row, Vector (&sums)[Rows][Vectors]) {
  const Finish finish = product.finish;
  const Index tail = product.columns - (Vectors - 1) * lanes;
  const Index c_stride = product.c_stride;
  float* const c = product.c + first_row * c_stride;
  const auto add = [&](const float* from, Index stride) TERCET_INLINE {
    TERCET_UNROLL for (int row = 0; row < Rows; ++row) {
      TERCET_UNROLL for (int v = 0; v < Vectors; ++v) {
        sums[row][v] = hn::Add(sums[row][v], load(from + row * stride + v * lanes, v + 1 < Vectors ? lanes : tail));
      }
    }
  };
  if (product.accumulate) add(c, c_stride);
  if (finish.bias != nullptr) add(finish.bias, 0);
  if (finish.residual != nullptr) add(finish.residual + first_row * finish.residual_stride, finish.residual_stride);
  TERCET_UNROLL for (int row = 0; row < Rows; ++row) {
    TERCET_UNROLL for (int v = 0; v < Vectors; ++v) {
      store(clamp(sums[row][v], finish.low, finish.high), c + row * c_stride + v * lanes,
            v + 1 < Vectors ? lanes : tail);
    }
  }
}

template <int Rows, int Vectors>
HWY_NOINLINE void multiply_tile(const PanelProduct& product, Index first_row, Prefetcher& prefetcher) {
  const float* a[Rows];
  Vector sums[Rows][Vectors];
  TERCET_UNROLL for (int row = 0; row < Rows; ++row) {
    a[row] = product.a + product.row_offsets[first_row + row];
    // Hides the common base, or the compiler adds the two offsets again at every step.
    asm("" : "+r"(a[row]));
    TERCET_UNROLL for (int v = 0; v < Vectors; ++v) sums[row][v] = hn::Zero(tag);
  }

  const float* b = product.b;
  const char* ahead = prefetcher.address;
  const Index step = prefetcher.step;
  const Index* const end = product.depth_offsets + product.depth;
  for (const Index* offset = product.depth_offsets; offset != end; ++offset, b += Vectors * lanes, ahead += step) {
    Vector weights[Vectors];
    TERCET_UNROLL for (int v = 0; v < Vectors; ++v) weights[v] = load(b + v * lanes);
    prefetch_far(ahead);
    if constexpr (Vectors * lanes > 32) prefetch_far(ahead + 64);
    const Index place = *offset;
    TERCET_UNROLL for (int row = 0; row < Rows; ++row) {
      const Vector x = splat(a[row][place]);
      TERCET_UNROLL for (int v = 0; v < Vectors; ++v) sums[row][v] = hn::MulAdd(x, weights[v], sums[row][v]);
    }
  }
  prefetcher.address = ahead;
  finish_tile<Rows, Vectors>(product, first_row, sums);
}

using TileFunction = void (*)(const PanelProduct&, Index, Prefetcher&);

template <int Vectors, int... Rows>
constexpr std::array<TileFunction, max_tile_rows> tiles_of_width(std::integer_sequence<int, Rows...>) {
  return {multiply_tile<Rows + 1, Vectors>...};
}

template <int... Vectors>
constexpr auto all_tiles(std::integer_sequence<int, Vectors...>) {
  return std::array{tiles_of_width<Vectors + 1>(std::make_integer_sequence<int, tile_rows_for(Vectors + 1)>())...};
}

/// By vectors and rows, each less one.
constexpr auto tile_functions = all_tiles(std::make_integer_sequence<int, panel_vectors>());

void multiply(const PanelProduct& product) {
  const auto vectors = static_cast<int>((product.columns + lanes - 1) / lanes);
  const auto rows = static_cast<int>(product.rows);
  // Tiles of nearly equal height: a short last one would leave the multipliers waiting on their own results.
  const int tiles = (rows + tile_rows_for(vectors) - 1) / tile_rows_for(vectors);
  const int height = rows / tiles;
  const int taller_tiles = rows % tiles;

  Prefetcher prefetcher{reinterpret_cast<const char*>(product.b), 0};
  if (product.next.bytes > 0 && product.depth > 0) {
    const Index steps = tiles * product.depth;
    prefetcher = {static_cast<const char*>(product.next.start),
                  std::min<Index>((product.next.bytes + steps - 1) / steps, 128)};
  }
  for (int tile = 0, row = 0; tile < tiles; ++tile) {
    const int tile_rows = height + (tile < taller_tiles ? 1 : 0);
    tile_functions[vectors - 1][tile_rows - 1](product, row, prefetcher);
    row += tile_rows;
  }
}

VectorUnit describe_unit() {
  return {HWY_TARGET == HWY_AVX3 ? "AVX-512" : hwy::TargetName(HWY_TARGET), lanes, registers, panel_vectors};
}

}  // namespace
}  // namespace tercet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercet::cpu {

HWY_EXPORT(multiply);
HWY_EXPORT(describe_unit);

void multiply_panel(const PanelProduct& product) { HWY_DYNAMIC_DISPATCH(multiply)(product); }
VectorUnit vector_unit() { return HWY_DYNAMIC_DISPATCH(describe_unit)(); }

}  // namespace tercet::cpu
#endif

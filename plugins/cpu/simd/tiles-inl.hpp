// What the matrix kernels of all arithmetics share: cutting a panel's product into register tiles, and storing them.
#if defined(TERCET_CPU_TILES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TERCET_CPU_TILES_INL
#undef TERCET_CPU_TILES_INL
#else
#define TERCET_CPU_TILES_INL
#endif

#include <array>
#include <utility>

#include "plugins/cpu/simd/gemm.hpp"
#include "plugins/cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::cpu::HWY_NAMESPACE {

inline constexpr int panel_vectors = registers == 32 ? 4 : 2;
/// More rows than this would run out of general registers, one of which points at each row.
inline constexpr int max_tile_rows = 8;
inline constexpr Index cache_line = 64;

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

/// `Kernel` has `rows_for(vectors)`, the `prefetch_bytes` that it can ask for in a step, and `tile<Rows, Vectors>`.
template <class Kernel, class Product = PanelProduct>
class Tiles {
 public:
  static void multiply(const Product& product, Index steps) {
    const auto vectors = static_cast<int>((product.columns + lanes - 1) / lanes);
    const auto rows = static_cast<int>(product.rows);
    // Tiles of nearly equal height: a short last one would leave the multipliers waiting on their own results.
    const int tiles = (rows + Kernel::rows_for(vectors) - 1) / Kernel::rows_for(vectors);
    const int height = rows / tiles;
    const int taller_tiles = rows % tiles;

    Prefetcher prefetcher{reinterpret_cast<const char*>(product.b), 0};
    if (const Index all_steps = tiles * steps; product.next.bytes > 0 && all_steps > 0) {
      prefetcher = {static_cast<const char*>(product.next.start),
                    std::min((product.next.bytes + all_steps - 1) / all_steps, Kernel::prefetch_bytes(vectors))};
    }
    static constexpr auto functions = all(std::make_integer_sequence<int, panel_vectors>());
    for (int tile = 0, row = 0; tile < tiles; ++tile) {
      const int tile_rows = height + (tile < taller_tiles ? 1 : 0);
      functions[vectors - 1][tile_rows - 1](product, row, prefetcher);
      row += tile_rows;
    }
  }

 private:
  using Function = void (*)(const Product&, Index, Prefetcher&);

  template <int Vectors, int... Rows>
  static constexpr std::array<Function, max_tile_rows> of_width(std::integer_sequence<int, Rows...>) {
    return {Kernel::template tile<Rows + 1, Vectors>...};
  }

  /// By vectors and rows, each less one.
  template <int... Vectors>
  static constexpr auto all(std::integer_sequence<int, Vectors...>) {
    return std::array{of_width<Vectors + 1>(std::make_integer_sequence<int, Kernel::rows_for(Vectors + 1)>())...};
  }
};

template <Index Bytes>
HWY_INLINE void prefetch_lines(const char* start) {
  TERCET_UNROLL for (Index offset = 0; offset < Bytes; offset += cache_line) prefetch_far(start + offset);
}

/// The start of each of a tile's rows of A.
template <int Rows>
HWY_INLINE void find_rows(const PanelProduct& product, Index first_row, const float* (&a)[Rows]) {
  TERCET_UNROLL for (int row = 0; row < Rows; ++row) {
    a[row] = product.a + product.row_offsets[first_row + row];
    // Hides the common base, or the compiler adds the two offsets again at every step.
    asm("" : "+r"(a[row]));
  }
}

}  // namespace tercet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

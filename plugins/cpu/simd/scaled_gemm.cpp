#include "plugins/cpu/simd/scaled_gemm.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plugins/cpu/simd/scaled_gemm.cpp"
#include <hwy/foreach_target.h>

#include "plugins/cpu/simd/tiles-inl.hpp"
#include "plugins/cpu/simd/words-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::cpu::HWY_NAMESPACE {
namespace {

/// Keeps the compiler from loading all rows' words at once, for which there are no registers.
HWY_INLINE void load_no_earlier() { asm volatile("" ::: "memory"); }

template <class Words, bool Paired>
struct ScaledKernel {
  /// Pairing holds two rows of weights, two words of A and two of their sums beside the tile.
  static constexpr int rows_for(int vectors) {
    return std::min(max_tile_rows, (Paired ? registers - 2 * vectors - 4 : registers * 3 / 4) / vectors);
  }
  static constexpr Index prefetch_bytes(int vectors) { return std::max<Index>(vectors * lanes / 16, 1) * cache_line; }

  template <int Rows, int Vectors>
  static HWY_INLINE void add_words(const float* const (&a)[Rows], Index place, const float* b,
                                   Vector (&sums)[Rows][Vectors]) {
    Vector weights[Vectors];
    TERCET_UNROLL for (int v = 0; v < Vectors; ++v) weights[v] = load(b + v * lanes);
    TERCET_UNROLL for (int row = 0; row < Rows; ++row) {
      const Vector x = splat(a[row][place]);
      TERCET_UNROLL for (int v = 0; v < Vectors; ++v) Words::multiply_add(x, weights[v], sums[row][v]);
    }
    load_no_earlier();
  }

  template <int Rows, int Vectors>
  static HWY_INLINE void add_pairs(const float* const (&a)[Rows], Index first, Index second, const float* b,
                                   Vector (&sums)[Rows][Vectors]) {
    Vector weights[2 * Vectors];
    TERCET_UNROLL for (int v = 0; v < 2 * Vectors; ++v) weights[v] = load(b + v * lanes);
    TERCET_UNROLL for (int row = 0; row < Rows; ++row) {
      const Vector x = splat(a[row][first]);
      const Vector y = splat(a[row][second]);
      TERCET_UNROLL for (int v = 0; v < Vectors; ++v) {
        Words::multiply_add(Words::add_terms(x, weights[Vectors + v]), Words::add_terms(y, weights[v]), sums[row][v]);
      }
      load_no_earlier();
    }
  }

  template <int Rows, int Vectors>
  static HWY_NOINLINE void tile(const PanelProduct& product, Index first_row, Prefetcher& prefetcher) {
    constexpr Index width = Vectors * lanes;
    const Index steps = ScaledSum{Words::unpaired, product.depth}.steps();
    const float* a[Rows];
    find_rows(product, first_row, a);
    Vector sums[Rows][Vectors];
    TERCET_UNROLL for (int row = 0; row < Rows; ++row) {
      TERCET_UNROLL for (int v = 0; v < Vectors; ++v) {
        sums[row][v] =
            Paired ? Words::add_sums(splat(a[row][3 * steps + 1]), load(product.b + width + v * lanes)) : hn::Zero(tag);
      }
    }

    const float* b = product.b + ScaledSum::extra_words * width;
    const char* ahead = prefetcher.address;
    const Index ahead_step = prefetcher.step;
    Index third = 2 * steps;
    for (Index first = 0, second = steps; first != steps; ++first, ++second, ++third) {
      // Three counters take fewer registers than the three pointers to each row that the compiler would make.
      asm("" : "+r"(first), "+r"(second), "+r"(third));
      prefetch_lines<prefetch_bytes(Vectors)>(ahead);
      if constexpr (Paired) {
        add_pairs(a, first, second, b, sums);
      } else {
        add_words(a, first, b, sums);
        add_words(a, second, b + width, sums);
      }
      add_words(a, third, b + 2 * width, sums);
      b += 3 * width;
      ahead += ahead_step;
    }
    prefetcher.address = ahead;

    TERCET_UNROLL for (int row = 0; row < Rows; ++row) {
      const Vector factor = splat(a[row][third]);
      TERCET_UNROLL for (int v = 0; v < Vectors; ++v) {
        sums[row][v] = hn::Mul(hn::Mul(Words::to_float(sums[row][v]), load(product.b + v * lanes)), factor);
      }
    }
    finish_tile<Rows, Vectors>(product, first_row, sums);
  }
};

#if HWY_TARGET == HWY_AVX3
/// For rare inputs, so it has only the smallest tiles.
struct UnpairedFloats : ScaledKernel<FloatWords, false> {
  static constexpr int rows_for(int /*vectors*/) { return 1; }
};

/// VNNI is one instruction more than this target has, which is not worth another build of every kernel.
struct FusedIntegerWords : IntegerWords {
  static HWY_INLINE void multiply_add(Vector a, Vector b, Vector& sum) {
    asm volatile("vpdpwssd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
  }
};
#endif

using Multiply = void (*)(const PanelProduct&, Index);

/// Null if there is none.
Multiply kernel_for(Arithmetic arithmetic, [[maybe_unused]] bool finite = true) {
#if HWY_TARGET == HWY_AVX3
  if (is_integer(arithmetic) && __builtin_cpu_supports("avx512vnni")) {
    return is_paired(arithmetic) ? Tiles<ScaledKernel<FusedIntegerWords, true>>::multiply
                                 : Tiles<ScaledKernel<FusedIntegerWords, false>>::multiply;
  }
  // With 16 registers, a paired tile is too small to gain.
  if (arithmetic == Arithmetic::paired)
    return finite ? Tiles<ScaledKernel<FloatWords, true>>::multiply : Tiles<UnpairedFloats>::multiply;
#endif
  return arithmetic == Arithmetic::integer ? Tiles<ScaledKernel<IntegerWords, false>>::multiply : nullptr;
}

bool has_kernel(Arithmetic arithmetic) { return kernel_for(arithmetic) != nullptr; }

void multiply_scaled(const PanelProduct& product) {
  kernel_for(product.arithmetic, product.finite)(product, ScaledSum{product.arithmetic, product.depth}.steps());
}

}  // namespace
}  // namespace tercet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercet::cpu {

HWY_EXPORT(has_kernel);
HWY_EXPORT(multiply_scaled);

bool has_kernel_for(Arithmetic arithmetic) { return HWY_DYNAMIC_DISPATCH(has_kernel)(arithmetic); }
void multiply_scaled_panel(const PanelProduct& product) { HWY_DYNAMIC_DISPATCH(multiply_scaled)(product); }

}  // namespace tercet::cpu
#endif

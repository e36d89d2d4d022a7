#include "plugins/cpu/simd/gemm.hpp"

#include "plugins/cpu/simd/scaled_gemm.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plugins/cpu/simd/gemm.cpp"
#include <hwy/foreach_target.h>

#include "plugins/cpu/simd/tiles-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::cpu::HWY_NAMESPACE {
namespace {

struct PlainKernel {
  /// The sums take three quarters of the vector registers.
  static constexpr int rows_for(int vectors) { return std::min(max_tile_rows, registers * 3 / 4 / vectors); }
  static constexpr Index prefetch_bytes(int vectors) { return vectors * lanes > 32 ? 2 * cache_line : cache_line; }

  template <int Rows, int Vectors>
  static HWY_NOINLINE void tile(const PanelProduct& product, Index first_row, Prefetcher& prefetcher) {
    const float* a[Rows];
    find_rows(product, first_row, a);
    Vector sums[Rows][Vectors];
    TERCET_UNROLL for (int sum = 0; sum < Rows * Vectors; ++sum) sums[sum / Vectors][sum % Vectors] = hn::Zero(tag);

    const float* b = product.b;
    const char* ahead = prefetcher.address;
    const Index step = prefetcher.step;
    const Index* const end = product.depth_offsets + product.depth;
    for (const Index* offset = product.depth_offsets; offset != end; ++offset, b += Vectors * lanes, ahead += step) {
      Vector weights[Vectors];
      TERCET_UNROLL for (int v = 0; v < Vectors; ++v) weights[v] = load(b + v * lanes);
      prefetch_lines<prefetch_bytes(Vectors)>(ahead);
      const Index place = *offset;
      TERCET_UNROLL for (int row = 0; row < Rows; ++row) {
        const Vector x = splat(a[row][place]);
        TERCET_UNROLL for (int v = 0; v < Vectors; ++v) sums[row][v] = hn::MulAdd(x, weights[v], sums[row][v]);
      }
    }
    prefetcher.address = ahead;
    finish_tile<Rows, Vectors>(product, first_row, sums);
  }
};

void multiply(const PanelProduct& product) { Tiles<PlainKernel>::multiply(product, product.depth); }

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

void multiply_panel(const PanelProduct& product) {
  if (product.arithmetic != Arithmetic::plain) return multiply_scaled_panel(product);
  HWY_DYNAMIC_DISPATCH(multiply)(product);
}

VectorUnit vector_unit() { return HWY_DYNAMIC_DISPATCH(describe_unit)(); }

}  // namespace tercet::cpu
#endif

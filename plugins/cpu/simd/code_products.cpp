#include "plugins/cpu/simd/code_products.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plugins/cpu/simd/code_products.cpp"
#include <hwy/foreach_target.h>

#include <cstring>

#include "plugins/cpu/simd/codes-inl.hpp"
#include "plugins/cpu/simd/tiles-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE Words load_words(const std::int32_t* from) { return hn::LoadU(word_tag, from); }

/// On x86 this widens both operands to 16 bits. The shorter way, `pmaddubsw`, saturates the sum of two products.
struct WideningQuads {
  static constexpr bool make_codes = false;
  static constexpr int spare_registers(int vectors) { return HWY_ARCH_X86 ? 2 * vectors + 4 : vectors + 2; }
  static HWY_INLINE void multiply_add(Words codes, Words weights, Words& sum) {
    sum = hn::SumOfMulQuadAccumulate(word_tag, hn::BitCast(hn::Repartition<std::uint8_t, Tag>(), codes),
                                     hn::BitCast(hn::Repartition<std::int8_t, Tag>(), weights), sum);
#if HWY_ARCH_X86
    // Keeps the additions in this order, which needs the fewest registers.
    asm volatile("" : "+v"(sum.raw));
#endif
  }
};

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
/// VNNI is one instruction more than these targets have, which is not worth another build of every kernel.
struct FusedQuads {
  /// Short sums take no longer than storing them would.
  static constexpr bool make_codes = true;
  static constexpr int spare_registers(int /*vectors*/) { return registers / 4; }
  static HWY_INLINE void multiply_add(Words codes, Words weights, Words& sum) {
#if HWY_TARGET == HWY_AVX2
    asm volatile("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(codes.raw), "x"(weights.raw));
#else
    asm volatile("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(codes.raw), "v"(weights.raw));
#endif
  }
};
#endif

template <int Rows, int Vectors>
HWY_INLINE void store_codes(const CodeProduct& product, Index first_row, const Words (&sums)[Rows][Vectors]) {
  const CodeOutput out = product.codes;
  const Index columns = product.columns;
  Vector values[Rows][Vectors];
  TERCET_UNROLL for (int v = 0; v < Vectors; ++v) {
    const Index count = v + 1 < Vectors ? lanes : columns - v * lanes;
    const Vector scale = load(out.scales + v * lanes, count);
    const Vector bias = load(out.biases + v * lanes, count);
    TERCET_UNROLL for (int row = 0; row < Rows; ++row) {
      values[row][v] = hn::MulAdd(hn::ConvertTo(tag, sums[row][v]), scale, bias);
    }
  }
  TERCET_UNROLL for (int row = 0; row < Rows; ++row) {
    const Bytes codes =
        hn::Clamp(to_codes(values[row], out.zero_point), hn::Set(byte_tag, out.low), hn::Set(byte_tag, out.high));
    store_bytes<Vectors>(codes, out.start + (first_row + row) * out.stride, columns);
  }
}

template <class Quads>
struct CodeKernel {
  static constexpr int rows_for(int vectors) {
    return std::min(max_tile_rows, (registers - Quads::spare_registers(vectors)) / vectors);
  }
  static constexpr Index prefetch_bytes(int vectors) { return vectors * lanes > 32 ? 2 * cache_line : cache_line; }

  template <int Rows, int Vectors>
  static HWY_NOINLINE void tile(const CodeProduct& product, Index first_row, Prefetcher& prefetcher) {
    constexpr Index width = Vectors * lanes;
    Words sums[Rows][Vectors];
    TERCET_UNROLL for (int v = 0; v < Vectors; ++v) {
      const Words start = hn::Mul(load_words(product.column_sums + v * lanes), hn::Set(word_tag, -product.zero_point));
      TERCET_UNROLL for (int row = 0; row < Rows; ++row) sums[row][v] = start;
    }
    const std::uint8_t* a[Rows];
    TERCET_UNROLL for (int row = 0; row < Rows; ++row) {
      a[row] = product.a + product.row_offsets[first_row + row];
      asm("" : "+r"(a[row]));
    }

    const std::int32_t* b = product.b;
    const char* ahead = prefetcher.address;
    const Index step = prefetcher.step;
    const Index* const end = product.depth_offsets + product.depth;
    for (const Index* offset = product.depth_offsets; offset != end; ++offset, b += width, ahead += step) {
      Words weights[Vectors];
      TERCET_UNROLL for (int v = 0; v < Vectors; ++v) weights[v] = load_words(b + v * lanes);
      prefetch_lines<prefetch_bytes(Vectors)>(ahead);
      const Index place = *offset;
      TERCET_UNROLL for (int row = 0; row < Rows; ++row) {
        std::int32_t word = 0;
        std::memcpy(&word, a[row] + place, sizeof word);
        const Words codes = hn::Set(word_tag, word);
        TERCET_UNROLL for (int v = 0; v < Vectors; ++v) Quads::multiply_add(codes, weights[v], sums[row][v]);
      }
    }
    prefetcher.address = ahead;

    if constexpr (Quads::make_codes) {
      if (product.codes.start != nullptr) return store_codes(product, first_row, sums);
    }
    std::int32_t* const out = product.sums + first_row * width;
    TERCET_UNROLL for (int row = 0; row < Rows; ++row) {
      TERCET_UNROLL for (int v = 0; v < Vectors; ++v) hn::StoreU(sums[row][v], word_tag, out + row * width + v * lanes);
    }
  }
};

template <class Quads, int Pixels>
HWY_NOINLINE void convolve_strips(const DepthwiseQuads line) {
  for (Index channel = 0; channel < line.channels; channel += lanes) {
    const Words start = hn::Mul(load_words(line.weight_sums + channel), hn::Set(word_tag, -line.zero_point));
    for (Index first = 0; first < line.pixels; first += Pixels) {
      Words sums[Pixels];
      TERCET_UNROLL for (int pixel = 0; pixel < Pixels; ++pixel) sums[pixel] = start;
      const std::int32_t* const corner = line.x + first * line.pixel_step + channel;
      for (Index tap = 0; tap < line.taps; ++tap) {
        const Words weights = load_words(line.weights + tap * line.weight_stride + channel);
        const std::int32_t* const x = corner + line.tap_offsets[tap];
        TERCET_UNROLL for (int pixel = 0; pixel < Pixels; ++pixel) {
          Quads::multiply_add(load_words(x + pixel * line.pixel_step), weights, sums[pixel]);
        }
      }
      TERCET_UNROLL for (int pixel = 0; pixel < Pixels; ++pixel) {
        hn::StoreU(sums[pixel], word_tag, line.sums + (first + pixel) * line.sums_stride + channel);
      }
    }
  }
}

template <class Quads>
void multiply_with(const CodeProduct& product) {
  Tiles<CodeKernel<Quads>, CodeProduct>::multiply(product, product.depth);
}

template <class Quads>
void convolve_with(const DepthwiseQuads& line) {
  const auto computed = [&](Index strip) { return (line.pixels + strip - 1) / strip * strip; };
  if (computed(depthwise_strip - 1) < computed(depthwise_strip))
    return convolve_strips<Quads, depthwise_strip - 1>(line);
  convolve_strips<Quads, depthwise_strip>(line);
}

template <class Quads>
constexpr CodeKernels kernels_with{multiply_with<Quads>, convolve_with<Quads>, Quads::make_codes};

CodeKernels choose_kernels() {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  const bool has_vnni =
      HWY_TARGET == HWY_AVX2 ? __builtin_cpu_supports("avxvnni") : __builtin_cpu_supports("avx512vnni");
  // A test that holds Highway to a single target gets that instruction set without extensions.
  if (has_vnni && hwy::SupportedTargets() != HWY_TARGET) return kernels_with<FusedQuads>;
#endif
  return kernels_with<WideningQuads>;
}

}  // namespace
}  // namespace tercet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercet::cpu {

HWY_EXPORT(choose_kernels);

CodeKernels code_kernels() { return HWY_DYNAMIC_DISPATCH(choose_kernels)(); }

}  // namespace tercet::cpu
#endif

// What all kernels share. Highway includes this once for each instruction set, hence the guard that toggles.
#if defined(TERCET_CPU_VECTORS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TERCET_CPU_VECTORS_INL
#undef TERCET_CPU_VECTORS_INL
#else
#define TERCET_CPU_VECTORS_INL
#endif

#include <hwy/highway.h>

#include <algorithm>

#include "plugins/cpu/simd/finish.hpp"

#ifndef TERCET_UNROLL
/// Loops over registers must vanish, or their arrays go to memory.
#define TERCET_UNROLL _Pragma("GCC unroll 64")
#endif

/// For lambdas that work on registers.
#undef TERCET_INLINE
#define TERCET_INLINE HWY_ATTR __attribute__((always_inline))

HWY_BEFORE_NAMESPACE();
namespace tercet::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::ScalableTag<float>;
using Vector = hn::Vec<Tag>;
inline constexpr Tag tag;
inline constexpr Index lanes = hn::MaxLanes(tag);
inline constexpr int registers = HWY_TARGET <= HWY_AVX3 || HWY_ARCH_ARM_A64 ? 32 : 16;

HWY_INLINE Vector splat(float value) { return hn::Set(tag, value); }
HWY_INLINE Vector load(const float* from) { return hn::LoadU(tag, from); }
HWY_INLINE void store(Vector value, float* to) { hn::StoreU(value, tag, to); }

/// These touch only the first `count` elements, if that is less than a vector; the other lanes load as zero.
HWY_INLINE Vector load(const float* from, Index count) {
  return HWY_LIKELY(count >= lanes) ? load(from) : hn::LoadN(tag, from, count);
}
HWY_INLINE void store(Vector value, float* to, Index count) {
  if (HWY_LIKELY(count >= lanes)) {
    store(value, to);
  } else {
    hn::StoreN(value, tag, to, count);
  }
}

/// These let a NaN in `x` through.
HWY_INLINE Vector at_least(Vector x, Vector low) { return hn::IfThenElse(hn::Lt(x, low), low, x); }
HWY_INLINE Vector at_most(Vector x, Vector high) { return hn::IfThenElse(hn::Gt(x, high), high, x); }
HWY_INLINE Vector clamp(Vector x, float low, float high) { return at_most(at_least(x, splat(low)), splat(high)); }

/// NaN if either is.
HWY_INLINE Vector maximum(Vector a, Vector b) { return hn::IfThenElse(hn::IsNaN(b), b, at_least(a, b)); }
HWY_INLINE Vector minimum(Vector a, Vector b) { return hn::IfThenElse(hn::IsNaN(b), b, at_most(a, b)); }

/// `finish` on `count` sums of one row, from `column` on.
HWY_INLINE Vector finished(Vector sum, const Finish& finish, Index row, Index column, Index count) {
  if (finish.bias != nullptr) sum = hn::Add(sum, load(finish.bias + column, count));
  if (finish.residual != nullptr) {
    sum = hn::Add(sum, load(finish.residual + row * finish.residual_stride + column, count));
  }
  return clamp(sum, finish.low, finish.high);
}

/// Asks for a line to be brought into the second level cache. Any address will do.
HWY_INLINE void prefetch_far(const void* address) { __builtin_prefetch(address, 0, 2); }

}  // namespace tercet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

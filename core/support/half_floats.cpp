#include "tercet/plugin/half_floats.hpp"

// Wider vectors would only wait for memory.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4 | (HWY_AVX2 - 1))
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/support/half_floats.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

// Plain loops, compiled for each instruction set. Highway's own stand-ins for F16C lose infinities and NaNs.
HWY_BEFORE_NAMESPACE();
namespace tercet::HWY_NAMESPACE {
namespace {

void widen(const Float16* from, float* to, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) to[i] = static_cast<float>(__builtin_bit_cast(_Float16, from[i].bits));
}

void narrow(const float* from, Float16* to, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i)
    to[i].bits = __builtin_bit_cast(std::uint16_t, static_cast<_Float16>(from[i]));
}

}  // namespace
}  // namespace tercet::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercet {

HWY_EXPORT(widen);
HWY_EXPORT(narrow);

void convert_all(std::span<const Float16> from, std::span<float> to) {
  HWY_DYNAMIC_DISPATCH(widen)(from.data(), to.data(), from.size());
}

void convert_all(std::span<const float> from, std::span<Float16> to) {
  HWY_DYNAMIC_DISPATCH(narrow)(from.data(), to.data(), from.size());
}

}  // namespace tercet
#endif

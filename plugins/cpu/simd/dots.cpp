#include "plugins/cpu/simd/dots.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plugins/cpu/simd/dots.cpp"
#include <hwy/foreach_target.h>

#include "plugins/cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::cpu::HWY_NAMESPACE {
namespace {

/// Sums past the last column repeat it, and are dropped.
template <int Sums>
void dot_group(const float* x, Index depth, const float* weights, Index stride, Index columns, float* out) {
  Vector sums[Sums];
  const float* rows[Sums];
  TERCET_UNROLL
  for (int sum = 0; sum < Sums; ++sum) {
    sums[sum] = hn::Zero(tag);
    rows[sum] = weights + std::min<Index>(sum, columns - 1) * stride;
  }
  for (Index term = 0; term < depth; term += lanes) {
    const Vector terms = load(x + term, depth - term);
    TERCET_UNROLL
    for (int sum = 0; sum < Sums; ++sum) sums[sum] = hn::MulAdd(terms, load(rows[sum] + term), sums[sum]);
  }
  TERCET_UNROLL
  for (int sum = 0; sum < Sums; ++sum) {
    if (sum < columns) out[sum] = hn::ReduceSum(tag, sums[sum]);
  }
}

void dot_all(const float* x, Index depth, const float* weights, Index stride, Index columns, float* out) {
  constexpr int most = 12;
  for (Index first = 0; first < columns; first += most) {
    const Index left = columns - first;
    const auto group = left <= 4 ? dot_group<4> : left <= 8 ? dot_group<8> : dot_group<most>;
    group(x, depth, weights + first * stride, stride, left, out + first);
  }
}

}  // namespace
}  // namespace tercet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercet::cpu {

HWY_EXPORT(dot_all);

void dot_products(const float* x, Index depth, const float* weights, Index stride, Index columns, float* out) {
  HWY_DYNAMIC_DISPATCH(dot_all)(x, depth, weights, stride, columns, out);
}

}  // namespace tercet::cpu
#endif

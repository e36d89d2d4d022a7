// Transcendental functions for all of f32, to a relative error of about 1e-6; more only in tails that are near zero.
#if defined(TERCET_CPU_FUNCTIONS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TERCET_CPU_FUNCTIONS_INL
#undef TERCET_CPU_FUNCTIONS_INL
#else
#define TERCET_CPU_FUNCTIONS_INL
#endif

#include <hwy/contrib/math/math-inl.h>

#include <numbers>

#include "plugins/cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::cpu::HWY_NAMESPACE {

/// The coefficients rise in degree.
template <class... Higher>
HWY_INLINE Vector polynomial(Vector x, float constant, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return splat(constant);
  } else {
    return hn::MulAdd(polynomial(x, higher...), x, splat(constant));
  }
}

/// 2^(whole + part), for |part| <= 1/2. A minimax fit, with a relative error of 9e-8.
HWY_INLINE Vector exp2_of_parts(Vector whole, Vector part) {
  return hn::MulByFloorPow2(
      polynomial(part, 1.F, 0.693146978F, 0.240222421F, 0.0555073375F, 0.00967151286F, 0.00132647271F), whole);
}

/// For arguments of at most a few hundred.
HWY_INLINE Vector exp_of_moderate(Vector x) {
  const Vector log2e = splat(std::numbers::log2e_v<float>);
  const Vector whole = hn::Round(hn::Mul(x, log2e));
  return exp2_of_parts(whole, hn::MulSub(x, log2e, whole));
}

HWY_INLINE Vector exp(Vector x) { return exp_of_moderate(clamp(x, -105.F, 90.F)); }

/// For x <= 0. What would be subnormal is zero, since many processors are slow on those.
HWY_INLINE Vector exp_of_negative(Vector x) {
  const Vector low = splat(-87.F);
  return hn::IfThenZeroElse(hn::Lt(x, low), exp_of_moderate(at_least(x, low)));
}

/// numerator * sigmoid(x)
HWY_INLINE Vector times_sigmoid(Vector numerator, Vector x) {
  return hn::Div(numerator, hn::Add(splat(1), exp_of_moderate(clamp(hn::Neg(x), -30.F, 90.F))));
}

HWY_INLINE Vector hard_sigmoid(Vector x) { return clamp(hn::MulAdd(x, splat(1.F / 6), splat(0.5F)), 0, 1); }

/// max(x, 0) - |x| * Phi(-|x|), with a minimax fit of log2(Phi(-t)) on [0, 6]. Past 6 the product is under 6e-9.
HWY_INLINE Vector gelu_erf(Vector x) {
  const Vector limit = splat(6);
  const Vector t = hn::Min(hn::Abs(x), limit);
  const Vector log_tail = polynomial(t, -0.999999736F, -1.15111791F, -0.459109218F, -0.0527800056F, 0.00745093037F,
                                     -0.000416712198F, -7.6856849e-05F, 1.75996969e-05F, -1.10712495e-06F);
  const Vector whole = hn::Round(log_tail);
  const Vector tail = hn::IfThenElseZero(hn::Lt(t, limit), exp2_of_parts(whole, hn::Sub(log_tail, whole)));
  return hn::NegMulAdd(t, tail, at_least(x, hn::Zero(tag)));
}

/// (1 + tanh(u)) / 2 is sigmoid(2u).
HWY_INLINE Vector gelu_tanh(Vector x) {
  constexpr float twice_root = 1.5957691216F;
  return times_sigmoid(x, hn::Mul(x, polynomial(hn::Mul(x, x), twice_root, twice_root * 0.044715F)));
}

/// tanh(log(1 + e)) is n / (n + 2), with n = e * (e + 2).
HWY_INLINE Vector mish(Vector x) {
  const Vector e = exp(at_most(x, splat(20)));
  const Vector n = hn::Mul(e, hn::Add(e, splat(2)));
  return hn::Mul(x, hn::Div(n, hn::Add(n, splat(2))));
}

HWY_INLINE Vector keeping_nan(Vector x, Vector result) { return hn::IfThenElse(hn::IsNaN(x), x, result); }

HWY_INLINE Vector tanh(Vector x) { return keeping_nan(x, hn::Tanh(tag, x)); }

HWY_INLINE Vector log(Vector x) {
  const Vector zero = hn::Zero(tag);
  const Vector of_positive = hn::IfThenElse(hn::IsFinite(x), hn::Log(tag, x), x);
  return hn::IfThenElse(hn::Gt(x, zero), of_positive,
                        hn::IfThenElse(hn::Eq(x, zero), hn::Neg(hn::Inf(tag)), hn::NaN(tag)));
}

HWY_INLINE Vector soft_plus(Vector x) {
  return hn::Add(at_least(x, hn::Zero(tag)), hn::Log1p(tag, exp(hn::Neg(hn::Abs(x)))));
}

HWY_INLINE Vector elu(Vector x, float alpha) {
  return hn::IfThenElse(hn::Lt(x, hn::Zero(tag)), hn::Mul(splat(alpha), hn::Expm1(tag, clamp(x, -30, 0))), x);
}

}  // namespace tercet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

// Transcendental functions for all of f32, to a relative error of about 1e-6; more only in tails that are near zero.
#if defined(TERCET_CPU_FUNCTIONS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TERCET_CPU_FUNCTIONS_INL
#undef TERCET_CPU_FUNCTIONS_INL
#else
#define TERCET_CPU_FUNCTIONS_INL
#endif

#include <hwy/contrib/math/math-inl.h>

#include <array>
#include <cmath>
#include <numbers>
#include <tuple>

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

/// x * 2^whole, for a whole number from -126 to 127; 128 may overflow early. Only AVX-512 has an instruction for it,
/// and Highway's stand-in, which takes any number, costs more than the rest of an exponential.
HWY_INLINE Vector times_power_of_two(Vector x, Vector whole) {
  if constexpr (HWY_TARGET <= HWY_AVX3) return hn::MulByFloorPow2(x, whole);
  // The sum's lowest bits are the power's biased exponent.
  const auto exponent = hn::BitCast(hn::RebindToUnsigned<Tag>(), hn::Add(whole, splat(0x1.8p23F + 127)));
  return hn::Mul(x, hn::BitCast(tag, hn::ShiftLeft<23>(exponent)));
}

/// For |x| <= 1/2. A minimax fit, with a relative error of 9e-8.
HWY_INLINE Vector exp2_of_fraction(Vector x) {
  return polynomial(x, 1.F, 0.693146978F, 0.240222421F, 0.0555073375F, 0.00967151286F, 0.00132647271F);
}

/// e^x is 2^(`rest` + `whole`), with |`rest`| <= 1/2.
struct ExpParts {
  Vector rest;
  Vector whole;
};

HWY_INLINE ExpParts exp_parts(Vector x) {
  const Vector log2e = splat(std::numbers::log2e_v<float>);
  const Vector whole = hn::Round(hn::Mul(x, log2e));
  return {hn::MulSub(x, log2e, whole), whole};
}

/// For x from -87 to 89. Past 88.3 it may be infinite.
HWY_INLINE Vector exp_of_moderate(Vector x) {
  const ExpParts parts = exp_parts(x);
  return times_power_of_two(exp2_of_fraction(parts.rest), parts.whole);
}

/// e^x - 1, for x from -87 to 88.
HWY_INLINE Vector expm1_of_moderate(Vector x) {
  const auto [rest, whole] = exp_parts(x);
  const Vector power = times_power_of_two(splat(1), whole);
  // A minimax fit of (2^rest - 1) / rest, which does not cancel near zero.
  const Vector slope =
      polynomial(rest, 0.693147182F, 0.240226492F, 0.0555035733F, 0.00961823761F, 0.00133907353F, 0.000154035122F);
  return hn::MulAdd(hn::Mul(rest, power), slope, hn::Sub(power, splat(1)));
}

HWY_INLINE Vector exp(Vector x) {
  const ExpParts parts = exp_parts(clamp(x, -105.F, 90.F));
  return hn::MulByFloorPow2(exp2_of_fraction(parts.rest), parts.whole);
}

/// For x <= 88. What would be subnormal is zero, since many processors are slow on those.
HWY_INLINE Vector flushed_exp(Vector x) {
  const Vector low = splat(-87.F);
  return hn::IfThenZeroElse(hn::Lt(x, low), exp_of_moderate(at_least(x, low)));
}

/// numerator * sigmoid(x)
HWY_INLINE Vector times_sigmoid(Vector numerator, Vector x) {
  return hn::Div(numerator, hn::Add(splat(1), exp_of_moderate(clamp(hn::Neg(x), -30.F, 89.F))));
}

HWY_INLINE Vector hard_sigmoid(Vector x) { return clamp(hn::MulAdd(x, splat(1.F / 6), splat(0.5F)), 0, 1); }

/// Past this, t * Phi(-t) is under 6e-9, and counts as zero.
inline constexpr float normal_tail_end = 6;

/// Phi(-t) from 0 to that end, by a minimax fit of its logarithm.
HWY_INLINE Vector normal_tail(Vector t) {
  const Vector log_tail = polynomial(t, -0.999999736F, -1.15111791F, -0.459109218F, -0.0527800056F, 0.00745093037F,
                                     -0.000416712198F, -7.6856849e-05F, 1.75996969e-05F, -1.10712495e-06F);
  const Vector whole = hn::Round(log_tail);
  return hn::IfThenElseZero(hn::Lt(t, splat(normal_tail_end)),
                            times_power_of_two(exp2_of_fraction(hn::Sub(log_tail, whole)), whole));
}

/// max(x, 0) - |x| * Phi(-|x|)
HWY_INLINE Vector gelu_erf(Vector x) {
  const Vector t = hn::Min(hn::Abs(x), splat(normal_tail_end));
  return hn::NegMulAdd(t, normal_tail(t), at_least(x, hn::Zero(tag)));
}

/// 1 - 2 Phi(-|x| sqrt(2)) cancels near zero, so a minimax fit of erf(x) / x serves there.
HWY_INLINE Vector erf(Vector x) {
  const Vector t = hn::Min(hn::Mul(hn::Abs(x), splat(std::numbers::sqrt2_v<float>)), splat(normal_tail_end));
  const Vector far = hn::CopySign(hn::NegMulAdd(splat(2), normal_tail(t), splat(1)), x);
  const Vector ratio =
      polynomial(hn::Mul(x, x), 1.12837909F, -0.376119296F, 0.112737348F, -0.0263602307F, 0.00415880988F);
  return hn::IfThenElse(hn::Gt(hn::Abs(x), splat(0.75F)), far, hn::Mul(x, ratio));
}

/// (1 + tanh(u)) / 2 is sigmoid(2u).
HWY_INLINE Vector gelu_tanh(Vector x) {
  constexpr float twice_root = 1.5957691216F;
  return times_sigmoid(x, hn::Mul(x, polynomial(hn::Mul(x, x), twice_root, twice_root * 0.044715F)));
}

/// tanh(log(1 + e)) is n / (n + 2), with n = e * (e + 2).
HWY_INLINE Vector mish(Vector x) {
  const Vector e = flushed_exp(at_most(x, splat(20)));
  const Vector n = hn::Mul(e, hn::Add(e, splat(2)));
  return hn::Mul(x, hn::Div(n, hn::Add(n, splat(2))));
}

HWY_INLINE Vector keeping_nan(Vector x, Vector result) { return hn::IfThenElse(hn::IsNaN(x), x, result); }

HWY_INLINE Vector tanh(Vector x) {
  const Vector e = expm1_of_moderate(at_most(hn::Abs(hn::Add(x, x)), splat(20)));
  return hn::CopySign(hn::Div(e, hn::Add(e, splat(2))), x);
}

HWY_INLINE Vector atan(Vector x) { return keeping_nan(x, hn::Atan(tag, x)); }

/// Replaces the lanes of `result` that are not `covered` by `exact` of the operands' lanes.
template <class Exact, class... Operands>
HWY_INLINE Vector completed(Vector result, hn::Mask<Tag> covered, Exact exact, Operands... operands) {
  if (HWY_LIKELY(hn::AllTrue(tag, covered))) return result;
  const auto spilled = [](Vector vector) TERCET_INLINE {
    std::array<float, lanes> elements;
    store(vector, elements.data());
    return elements;
  };
  std::array results = spilled(result);
  const std::array is_covered = spilled(hn::IfThenElseZero(covered, splat(1)));
  const std::tuple inputs{spilled(operands)...};
  for (Index lane = 0; lane < lanes; ++lane) {
    if (is_covered[lane] == 0)
      results[lane] = std::apply([&](auto&... input) { return exact(input[lane]...); }, inputs);
  }
  return load(results.data());
}

HWY_INLINE hn::Mask<Tag> is_within(Vector x, float size) { return hn::Le(hn::Abs(x), splat(size)); }

/// Of Highway's sine and cosine.
inline constexpr float angle_range = 39000;

HWY_INLINE Vector sin(Vector x) { return completed(hn::Sin(tag, x), is_within(x, angle_range), sinf, x); }
HWY_INLINE Vector cos(Vector x) { return completed(hn::Cos(tag, x), is_within(x, angle_range), cosf, x); }

HWY_INLINE Vector tan(Vector x) {
  return completed(hn::Div(hn::Sin(tag, x), hn::Cos(tag, x)), is_within(x, angle_range), tanf, x);
}

HWY_INLINE Vector asin(Vector x) { return hn::IfThenElse(is_within(x, 1), hn::Asin(tag, x), hn::NaN(tag)); }
HWY_INLINE Vector acos(Vector x) { return hn::IfThenElse(is_within(x, 1), hn::Acos(tag, x), hn::NaN(tag)); }

HWY_INLINE Vector sinh(Vector x) {
  const Vector e = expm1_of_moderate(hn::Abs(x));
  const Vector twice = hn::Add(e, hn::Div(e, hn::Add(e, splat(1))));
  return completed(hn::CopySign(hn::Mul(twice, splat(0.5F)), x), is_within(x, 88), sinhf, x);
}

HWY_INLINE Vector cosh(Vector x) {
  const Vector e = exp_of_moderate(hn::Abs(x));
  return completed(hn::MulAdd(e, splat(0.5F), hn::Div(splat(0.5F), e)), is_within(x, 88), coshf, x);
}

HWY_INLINE Vector asinh(Vector x) { return completed(hn::Asinh(tag, x), hn::IsFinite(x), asinhf, x); }

HWY_INLINE Vector acosh(Vector x) {
  return completed(hn::Acosh(tag, x), hn::And(hn::IsFinite(x), hn::Ge(x, splat(1))), acoshf, x);
}

HWY_INLINE Vector atanh(Vector x) { return completed(hn::Atanh(tag, x), hn::Lt(hn::Abs(x), splat(1)), atanhf, x); }

/// Exact, with the sign of `x`. While the quotient is a whole float, rounding makes it at most one too large.
HWY_INLINE Vector mod(Vector x, Vector y) {
  const Vector divisor = hn::Abs(y);
  const Vector quotient = hn::Floor(hn::Div(hn::Abs(x), divisor));
  const Vector rest = hn::NegMulAdd(quotient, divisor, hn::Abs(x));
  const Vector size = hn::IfThenElse(hn::Lt(rest, hn::Zero(tag)), hn::Add(rest, divisor), rest);
  // Only a fused multiply-add leaves an exact rest.
  const auto covered = hn::And(hn::Lt(quotient, splat(HWY_NATIVE_FMA ? 0x1p23F : 0)), hn::IsFinite(y));
  return completed(hn::CopySign(size, x), covered, fmodf, x, y);
}

/// With the sign of `y`.
HWY_INLINE Vector floor_mod(Vector x, Vector y) {
  const Vector rest = mod(x, y);
  const Vector zero = hn::Zero(tag);
  const auto opposes = hn::And(hn::Ne(rest, zero), hn::Xor(hn::Lt(rest, zero), hn::Lt(y, zero)));
  return hn::IfThenElse(opposes, hn::Add(rest, y), rest);
}

/// x^(halves / 2) by multiplying, so its error grows with the exponent.
HWY_INLINE Vector power_in_halves(Vector x, int halves) {
  const Vector one = splat(1);
  Vector result = one;
  if (halves % 2 != 0) {
    // Minus zero and minus infinity have such powers, and other negative numbers have none.
    x = hn::IfThenElse(hn::Or(hn::Eq(x, hn::Zero(tag)), hn::IsInf(x)), hn::Abs(x), x);
    result = hn::Sqrt(x);
  }
  for (int factors = std::abs(halves) / 2; factors > 0; --factors) result = hn::Mul(result, x);
  return halves < 0 ? hn::Div(one, result) : result;
}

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
  return hn::IfThenElse(hn::Lt(x, hn::Zero(tag)), hn::Mul(splat(alpha), expm1_of_moderate(clamp(x, -30, 0))), x);
}

}  // namespace tercet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

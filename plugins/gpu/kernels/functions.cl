// Elementwise ops on one element, where OpenCL's own functions are missing or mean something else.

INLINE float sigmoid(float x) { return 1.0f / (1.0f + exp(-x)); }
INLINE float bounded(float x, float low, float high) { return x < low ? low : x > high ? high : x; }
INLINE float hard_sigmoid(float x) { return bounded(x + 3.0f, 0.0f, 6.0f) * (1.0f / 6.0f); }
/// Some drivers stop one step short of 1.
INLINE float saturating_tanh(float x) { return fabs(x) > 10.0f ? copysign(1.0f, x) : tanh(x); }
INLINE float soft_plus(float x) { return (x < 0.0f ? 0.0f : x) + log1p(exp(-fabs(x))); }
INLINE float gelu_erf(float x) { return 0.5f * x * (1.0f + erf(x * M_SQRT1_2_F)); }
INLINE float gelu_tanh(float x) { return x * sigmoid(1.5957691216f * (x + 0.044715f * x * x * x)); }

INLINE ushort to_half(float x) { return narrow((float4)(x)).x; }
INLINE float from_half(ushort bits) { return widen((ushort4)(bits)).x; }
INLINE ushort to_bfloat(float x) {
  const uint bits = as_uint(x);
  return isnan(x) ? bits >> 16 | 0x40 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

/// These keep NaN.
#define LARGER(a, b) ((a) > (b) || (a) != (a) ? (a) : (b))
#define SMALLER(a, b) ((a) < (b) || (a) != (a) ? (a) : (b))

/// Whether a remainder is to be moved to the divisor's side of zero.
#define OPPOSES(remainder, divisor) ((remainder) != 0 && ((remainder) < 0) != ((divisor) < 0))
/// Of integers. The lowest one over -1 would trap.
#define QUOTIENT(a, b) \
  ((b) == 0 ? (REPORT(division_fault, 0, 0), 0) : (b) < 0 && (b) + 1 == 0 ? 0 - (ulong)(a) : (ulong)((a) / (b)))
#define REMAINDER(a, b) ((b) == 0 ? (REPORT(division_fault, 0, 0), 0) : (b) < 0 && (b) + 1 == 0 ? 0 : (a) % (b))

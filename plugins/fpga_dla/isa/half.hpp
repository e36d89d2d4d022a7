#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "plugins/fpga_dla/isa/architecture.hpp"

// The overlay's FP16, as docs/overlay.md defines it. Nothing here branches, so that loops over lanes vectorise.
namespace tercet::fpga {

/// The bits of a feature.
using Half = std::uint16_t;

inline constexpr Half half_sign = 0x8000;
inline constexpr Half largest_half = 0x7BFF;
inline constexpr int half_fraction_bits = 10;
inline constexpr int half_exponent_bias = 15;

inline constexpr int double_fraction_bits = 52;
inline constexpr std::int64_t double_exponent_bias = 1023;

constexpr double power_of_two(std::int64_t exponent) {
  return std::bit_cast<double>((exponent + double_exponent_bias) << double_fraction_bits);
}

/// e(x): the exponent field, or 1 if that is 0.
constexpr int exponent_of(Half x) { return std::max((x & ~half_sign) >> half_fraction_bits, 1); }

/// With the leading one, and without the sign.
constexpr int mantissa_of(Half x) { return (x & ~half_sign) - ((exponent_of(x) - 1) << half_fraction_bits); }

constexpr double value_of(Half x) {
  const int mantissa = x >= half_sign ? -mantissa_of(x) : mantissa_of(x);
  return mantissa * power_of_two(exponent_of(x) - half_exponent_bias - half_fraction_bits);
}

/// Orders features, with -0 below +0.
constexpr int rank_of(Half x) { return x >= half_sign ? half_sign - 1 - x : x; }
constexpr Half larger(Half a, Half b) { return rank_of(a) < rank_of(b) ? b : a; }
constexpr Half smaller(Half a, Half b) { return rank_of(a) < rank_of(b) ? a : b; }

/// The low `bits` bits, as a signed number.
constexpr std::int64_t sign_extended(std::uint64_t value, int bits) {
  return static_cast<std::int64_t>(value << (64 - bits)) >> (64 - bits);
}

/// The largest value that has only the top `mantissa_bits` of an FP16's fraction.
constexpr Half largest_narrow(int mantissa_bits) {
  return largest_half >> (half_fraction_bits - mantissa_bits) << (half_fraction_bits - mantissa_bits);
}

/// Rounds to FP16 or further, and remembers whether anything overflowed.
class Rounder {
 public:
  constexpr Half operator()(double value) {
    const double size = std::max(value, -value);
    const std::int64_t field = std::bit_cast<std::int64_t>(size) >> double_fraction_bits;
    const std::int64_t exponent = std::max<std::int64_t>(field - double_exponent_bias, 1 - half_exponent_bias);
    // The last place of `anchor` is that of the result, so the addition does the rounding.
    const double anchor = power_of_two(exponent + double_fraction_bits - half_fraction_bits);
    const std::int64_t mantissa = std::bit_cast<std::int64_t>(size + anchor) - std::bit_cast<std::int64_t>(anchor);
    const std::int64_t bits = ((exponent + half_exponent_bias - 1) << half_fraction_bits) + mantissa;
    largest_ = std::max(largest_, bits);
    return static_cast<Half>(std::min<std::int64_t>(bits, largest_half) | (value < 0 ? half_sign : 0));
  }

  /// round(sum * 2^exponent), where the sum wraps at the accumulator's width.
  constexpr Half operator()(std::uint64_t sum, std::int64_t exponent) {
    const std::int64_t value = sign_extended(sum, accumulator_bits);
    // Where a double cannot hold all the bits, the lowest only say whether the value is off a tie.
    constexpr std::int64_t low = (1 << (accumulator_bits - double_fraction_bits - 1)) - 1;
    const std::int64_t shortened = (value | ((value & low) + low)) & ~low;
    const bool fits = sign_extended(sum, double_fraction_bits + 1) == value;
    return (*this)(static_cast<double>(fits ? value : shortened) * power_of_two(exponent));
  }

  /// The nearest value with so many bits of fraction, ties to even.
  constexpr Half narrow(Half x, int mantissa_bits) {
    const int dropped = half_fraction_bits - mantissa_bits;
    if (dropped == 0) return x;
    const int size = x & ~half_sign;
    const int bits = (size + (1 << (dropped - 1)) - 1 + (size >> dropped & 1)) >> dropped << dropped;
    largest_ = std::max<std::int64_t>(largest_, bits);
    return static_cast<Half>(std::min<int>(bits, largest_narrow(mantissa_bits)) | (x & half_sign));
  }

  constexpr bool overflowed() const { return largest_ > largest_half; }

 private:
  std::int64_t largest_ = 0;
};

}  // namespace tercet::fpga

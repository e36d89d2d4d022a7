#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "tercet/plugin/fail.hpp"

/// The arithmetic ops on one element, where C++'s own operators would trap or mean something else.
namespace tercet::scalar {

/// Integers are added, subtracted and multiplied without a sign, so that they wrap around.
template <class T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;

template <class T>
bool is_negative(T value) {
  if constexpr (std::is_signed_v<T>) return value < 0;
  return false;
}

template <class T>
bool is_nan(T value) {
  if constexpr (std::is_floating_point_v<T>) return std::isnan(value);
  return false;
}

template <class T>
T multiply(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) * static_cast<Wrapping<T>>(b));
}

template <class T>
T divide(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    if (b == 0) fail("an integer is divided by zero");
    // The lowest integer over -1 would trap.
    if (is_negative(b) && b + 1 == 0) return multiply(a, b);
  }
  return a / b;
}

template <class T>
T mod(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return a - multiply(divide(a, b), b);
  } else {
    return std::fmod(a, b);
  }
}

template <class T>
bool opposes(T remainder, T divisor) {
  return remainder != 0 && is_negative(remainder) != is_negative(divisor);
}

template <class T>
T floor_divide(T a, T b) {
  return std::is_integral_v<T> && opposes(mod(a, b), b) ? divide(a, b) - 1 : divide(a, b);
}

template <class T>
T floor_mod(T a, T b) {
  const T remainder = mod(a, b);
  return opposes(remainder, b) ? remainder + b : remainder;
}

template <class T>
T power(T base, T exponent) {
  if constexpr (std::is_integral_v<T>) {
    // Truncated, the inverse is -1, 0 or 1. Its powers follow the exponent's parity, which the cast keeps.
    if (is_negative(exponent)) base = divide(T{1}, base);
    T result = 1;
    for (auto bits = static_cast<std::uint64_t>(exponent); bits != 0; bits /= 2) {
      if (bits % 2 != 0) result = multiply(result, base);
      base = multiply(base, base);
    }
    return result;
  } else {
    return std::pow(base, exponent);
  }
}

}  // namespace tercet::scalar

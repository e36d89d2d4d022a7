#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

#include "tercet/element_type.hpp"

namespace tercet {

/// Calls `function(T{})` with the C++ type that stores `type`.
template <class Function>
decltype(auto) with_type(ElementType type, Function&& function) {
  switch (type) {
    case boolean: return function(bool{});
    case u8: return function(std::uint8_t{});
    case i8: return function(std::int8_t{});
    case u16: return function(std::uint16_t{});
    case i16: return function(std::int16_t{});
    case u32: return function(std::uint32_t{});
    case i32: return function(std::int32_t{});
    case u64: return function(std::uint64_t{});
    case i64: return function(std::int64_t{});
    case f16: return function(Float16{});
    case bf16: return function(BFloat16{});
    case f32: return function(float{});
    case f64: break;
  }
  return function(double{});
}

/// Calls `function(T{})` with the unsigned integer as wide as `type`, for code that only moves elements.
template <class Function>
decltype(auto) with_width(ElementType type, Function&& function) {
  switch (size_of(type)) {
    case 1: return function(std::uint8_t{});
    case 2: return function(std::uint16_t{});
    case 4: return function(std::uint32_t{});
    default: return function(std::uint64_t{});
  }
}

/// One element of `Tensor::converted`.
template <class To, class From>
To convert_element(From value) {
  if constexpr (std::is_class_v<From>) {
    return convert_element<To>(static_cast<float>(value));
  } else if constexpr (std::is_class_v<To>) {
    return To(static_cast<float>(value));
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> && !std::is_same_v<To, bool>) {
    using Limits = std::numeric_limits<To>;
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
    if (value > static_cast<From>(Limits::min())) return static_cast<To>(value);
    return value <= static_cast<From>(Limits::min()) ? Limits::min() : To{0};
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace tercet

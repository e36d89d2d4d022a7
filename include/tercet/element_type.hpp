#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

namespace tercet {

/// A `boolean` is one byte that holds 0 or 1.
enum class ElementType : std::uint8_t { boolean, u8, i8, u16, i16, u32, i32, u64, i64, f16, bf16, f32, f64 };
using enum ElementType;

std::size_t size_of(ElementType type);
/// The enumerator's spelling, such as "f32".
std::string_view to_string(ElementType type);
std::optional<ElementType> parse_element_type(std::string_view name);

constexpr bool is_float(ElementType type) { return type >= f16; }
constexpr bool is_integer(ElementType type) { return type != boolean && !is_float(type); }

/// IEEE half precision, as storage. Conversion from float rounds to nearest, ties to even.
struct Float16 {
  std::uint16_t bits = 0;
  Float16() = default;
  explicit Float16(float value);
  explicit operator float() const;
};

/// The upper half of a float, as storage. Conversion from float rounds to nearest, ties to even.
struct BFloat16 {
  std::uint16_t bits = 0;
  BFloat16() = default;
  explicit BFloat16(float value);
  explicit operator float() const;
};

/// The element type that the C++ type `T` stores.
template <class T>
constexpr ElementType element_type_of() {
  using Plain = std::remove_cv_t<T>;
  if constexpr (std::is_same_v<Plain, bool>) {
    return boolean;
  } else if constexpr (std::is_same_v<Plain, Float16>) {
    return f16;
  } else if constexpr (std::is_same_v<Plain, BFloat16>) {
    return bf16;
  } else if constexpr (std::is_same_v<Plain, float>) {
    return f32;
  } else if constexpr (std::is_same_v<Plain, double>) {
    return f64;
  } else {
    static_assert(std::is_integral_v<Plain>, "no element type stores this C++ type");
    constexpr bool has_sign = std::is_signed_v<Plain>;
    switch (sizeof(Plain)) {
      case 1: return has_sign ? i8 : u8;
      case 2: return has_sign ? i16 : u16;
      case 4: return has_sign ? i32 : u32;
      default: return has_sign ? i64 : u64;
    }
  }
}

}  // namespace tercet

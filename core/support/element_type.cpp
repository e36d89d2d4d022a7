#include "tercet/element_type.hpp"

#include <hwy/base.h>

#include <algorithm>
#include <array>
#include <bit>

#include "tercet/options.hpp"
#include "tercet/plugin/type_dispatch.hpp"

namespace tercet {
namespace {

using namespace std::string_view_literals;

constexpr std::array type_names{"boolean"sv, "u8"sv,  "i8"sv,  "u16"sv,  "i16"sv, "u32"sv, "i32"sv,
                                "u64"sv,     "i64"sv, "f16"sv, "bf16"sv, "f32"sv, "f64"sv};
constexpr std::array precision_names{"f32"sv, "f16"sv, "bf16"sv, "bfp16"sv};

template <class Enum>
std::optional<Enum> find_enumerator(std::span<const std::string_view> names, std::string_view name) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) return std::nullopt;
  return static_cast<Enum>(found - names.begin());
}

}  // namespace

std::size_t size_of(ElementType type) {
  return with_type(type, [](auto element) { return sizeof(element); });
}

std::string_view to_string(ElementType type) { return type_names.at(static_cast<std::size_t>(type)); }
std::string_view to_string(Precision precision) { return precision_names.at(static_cast<std::size_t>(precision)); }

std::optional<ElementType> parse_element_type(std::string_view name) {
  return find_enumerator<ElementType>(type_names, name);
}

std::optional<Precision> parse_precision(std::string_view name) {
  return find_enumerator<Precision>(precision_names, name);
}

Float16::Float16(float value) : bits(std::bit_cast<std::uint16_t>(static_cast<_Float16>(value))) {}
Float16::operator float() const { return static_cast<float>(std::bit_cast<_Float16>(bits)); }

BFloat16::BFloat16(float value) : bits(hwy::BitCastScalar<std::uint16_t>(hwy::BF16FromF32(value))) {}
BFloat16::operator float() const { return std::bit_cast<float>(std::uint32_t{bits} << 16U); }

}  // namespace tercet

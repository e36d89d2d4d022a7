#include "model_optimizer/onnx/element_types.hpp"

#include <iterator>

#include "tercet/plugin/fail.hpp"

namespace tercet::onnx {
namespace {

/// By ONNX's number. The types that Tercet has are spelt its way.
constexpr std::string_view type_names[] = {"undefined",
                                           "f32",
                                           "u8",
                                           "i8",
                                           "u16",
                                           "i16",
                                           "i32",
                                           "i64",
                                           "string",
                                           "boolean",
                                           "f16",
                                           "f64",
                                           "u32",
                                           "u64",
                                           "complex64",
                                           "complex128",
                                           "bf16",
                                           "float8e4m3fn",
                                           "float8e4m3fnuz",
                                           "float8e5m2",
                                           "float8e5m2fnuz",
                                           "uint4",
                                           "int4",
                                           "float4e2m1",
                                           "float8e8m0",
                                           "uint2",
                                           "int2",
                                           "float6e2m3",
                                           "float6e3m2"};

bool has_name(std::int64_t number) { return number >= 0 && number < std::ssize(type_names); }

}  // namespace

std::optional<ElementType> find_element_type(std::int64_t number) {
  return has_name(number) ? parse_element_type(type_names[number]) : std::nullopt;
}

ElementType element_type(std::int64_t number) {
  if (const std::optional<ElementType> type = find_element_type(number)) return *type;
  if (has_name(number)) fail("element type {} is not supported", type_names[number]);
  fail("element type number {} is not supported", number);
}

}  // namespace tercet::onnx

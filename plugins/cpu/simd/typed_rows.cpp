// Plain loops, which the compiler makes vector code of for each instruction set.
#include "plugins/cpu/simd/typed_rows.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "tercet/plugin/graph.hpp"
#include "tercet/plugin/half_floats.hpp"
#include "tercet/plugin/ops.hpp"
#include "tercet/plugin/scalar_arithmetic.hpp"
#include "tercet/plugin/type_dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plugins/cpu/simd/typed_rows.cpp"
#include <hwy/foreach_target.h>

#include "plugins/cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::cpu::HWY_NAMESPACE {
namespace {

template <auto Function, class... Inputs>
void map_row(const TypedRow row) {
  [&]<std::size_t... Places>(std::index_sequence<Places...>) TERCET_INLINE {
    auto* const out = static_cast<decltype(Function(Inputs{}...))*>(row.out);
    const auto inputs = row.inputs;
    for (Index i = 0, size = row.size; i < size; ++i)
      out[i] = Function(static_cast<const Inputs*>(inputs[Places])[i]...);
  }(std::index_sequence_for<Inputs...>());
}

using Table = std::map<const Op*, TypedFunction>;

template <class T>
Table comparisons() {
  return {
      {&ops::Equal, map_row<std::equal_to<T>{}, T, T>},  {&ops::NotEqual, map_row<std::not_equal_to<T>{}, T, T>},
      {&ops::Less, map_row<std::less<T>{}, T, T>},       {&ops::LessEqual, map_row<std::less_equal<T>{}, T, T>},
      {&ops::Greater, map_row<std::greater<T>{}, T, T>}, {&ops::GreaterEqual, map_row<std::greater_equal<T>{}, T, T>}};
}

template <class T>
Table number_functions() {
  Table table = comparisons<T>();
  if constexpr (std::is_integral_v<T>) {
    using Bits = std::make_unsigned_t<T>;
    table.insert({{&ops::Mod, map_row<scalar::mod<T>, T, T>},
                  {&ops::FloorMod, map_row<scalar::floor_mod<T>, T, T>},
                  {&ops::Add, map_row<std::plus<Bits>{}, Bits, Bits>},
                  {&ops::Subtract, map_row<std::minus<Bits>{}, Bits, Bits>},
                  {&ops::Multiply, map_row<std::multiplies<Bits>{}, Bits, Bits>},
                  {&ops::Negative, map_row<std::negate<Bits>{}, Bits>},
                  {&ops::Maximum, map_row<[](T a, T b) { return std::max(a, b); }, T, T>},
                  {&ops::Minimum, map_row<[](T a, T b) { return std::min(a, b); }, T, T>},
                  {&ops::Abs, map_row<[](T x) { return x < 0 ? scalar::multiply(x, T{-1}) : x; }, T>},
                  {&ops::Sign, map_row<[](T x) { return std::clamp<T>(x, -1, 1); }, T>}});
  } else {
    table.emplace(&ops::IsNaN, map_row<[](T x) { return std::isnan(x); }, T>);
  }
  return table;
}

Table boolean_functions() {
  constexpr TypedFunction both = map_row<std::logical_and<bool>{}, bool, bool>;
  constexpr TypedFunction either = map_row<std::logical_or<bool>{}, bool, bool>;
  constexpr TypedFunction differ = map_row<std::not_equal_to<bool>{}, bool, bool>;
  return {{&ops::LogicalAnd, both},
          {&ops::LogicalOr, either},
          {&ops::LogicalXor, differ},
          {&ops::NotEqual, differ},
          {&ops::Equal, map_row<std::equal_to<bool>{}, bool, bool>},
          {&ops::LogicalNot, map_row<std::logical_not<bool>{}, bool>}};
}

template <class T>
TypedFunction integer_division(bool rounding_down) {
  return rounding_down ? map_row<scalar::floor_divide<T>, T, T> : map_row<scalar::divide<T>, T, T>;
}

TypedFunction infinity_test(bool negative, bool positive) {
  if (negative && positive) return map_row<[](float x) { return std::isinf(x); }, float>;
  if (negative) return map_row<[](float x) { return x == -INFINITY; }, float>;
  return positive ? map_row<[](float x) { return x == INFINITY; }, float> : nullptr;
}

/// The types that networks compute in. Conversions between two others are left to the reference kernel.
template <class T>
constexpr bool is_common = std::is_same_v<T, float> || std::is_same_v<T, std::int32_t> ||
                           std::is_same_v<T, std::int64_t> || std::is_same_v<T, bool>;

template <class From, class To>
void convert_halves(const TypedRow row) {
  convert_all(std::span(static_cast<const From*>(row.inputs[0]), row.size),
              std::span(static_cast<To*>(row.out), row.size));
}

TypedFunction conversion(ElementType from, ElementType to) {
  if (from == f16 && to == f32) return convert_halves<Float16, float>;
  if (from == f32 && to == f16) return convert_halves<float, Float16>;
  return with_type(from, [&]<class From>(From) {
    return with_type(to, []<class To>(To) -> TypedFunction {
      constexpr bool with_f32 = std::is_same_v<From, float> || std::is_same_v<To, float>;
      if constexpr (with_f32 || (is_common<From> && is_common<To>)) return map_row<convert_element<To, From>, From>;
      return nullptr;
    });
  });
}

TypedFunction find_function(const Node& node) {
  const ElementType type = node.inputs.back().type();
  if (node.is(ops::Convert)) return conversion(type, node.output().type());
  if (node.is(ops::Select)) {
    return with_width(type, []<class T>(T) -> TypedFunction {
      return map_row<[](bool first, T a, T b) { return first ? a : b; }, bool, T, T>;
    });
  }
  if (node.is(ops::Divide) && (type == i32 || type == i64)) {
    return (type == i32 ? integer_division<std::int32_t>
                        : integer_division<std::int64_t>)(node.attributes.flag("m_pythondiv"));
  }
  if (node.is(ops::IsInf) && type == f32) {
    return infinity_test(node.attributes.flag("detect_negative"), node.attributes.flag("detect_positive"));
  }
  static const std::map<ElementType, Table> tables{{f32, number_functions<float>()},
                                                   {i32, number_functions<std::int32_t>()},
                                                   {i64, number_functions<std::int64_t>()},
                                                   {boolean, boolean_functions()}};
  return tables.contains(type) && tables.at(type).contains(node.op) ? tables.at(type).at(node.op) : nullptr;
}

}  // namespace
}  // namespace tercet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercet::cpu {

HWY_EXPORT(find_function);

TypedFunction find_typed_function(const Node& node) { return HWY_DYNAMIC_DISPATCH(find_function)(node); }

}  // namespace tercet::cpu
#endif

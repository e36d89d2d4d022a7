// Elementwise ops that take or give another type than f32: the masks and indices of text models and detectors.
#include <algorithm>
#include <cmath>
#include <map>

#include "plugins/cpu/chain.hpp"
#include "plugins/cpu/layers/kernels.hpp"
#include "tercet/plugin/half_floats.hpp"
#include "tercet/plugin/ops.hpp"
#include "tercet/plugin/scalar_arithmetic.hpp"
#include "tercet/plugin/type_dispatch.hpp"

namespace tercet::cpu {
namespace {

/// One row. The output, which is operand 0, is contiguous.
struct Row {
  std::array<std::byte*, 4> operands;
  std::array<Index, 4> strides;
  Index size;
};
using RowFunction = void (*)(Row);

template <auto Function, class... Inputs>
void map_row(const Row row) {
  [&]<std::size_t... Places>(std::index_sequence<Places...>) {
    auto* const out = reinterpret_cast<decltype(Function(Inputs{}...))*>(row.operands[0]);
    for (Index i = 0; i < row.size; ++i) {
      out[i] = Function(reinterpret_cast<const Inputs*>(row.operands[Places + 1])[i * row.strides[Places + 1]]...);
    }
  }(std::index_sequence_for<Inputs...>());
}

void plan_rows(Planner& planner, RowFunction function) {
  const Shape shape = planner.output_shape();
  std::vector<View> views(planner.operands().size());
  for (std::size_t input = 0; input < views.size(); ++input) views[input] = planner.input(input);
  const View out = planner.output(Layout::matrix(leading_order(views, shape)));
  for (View& view : views) view = view.broadcast_to(shape);
  views.insert(views.begin(), out);

  planner.add_step("elementwise", [=, nest = LoopNest(views)](const Frame& frame) {
    nest.for_each_block(frame.workers, 4, [&](const LoopNest::Block& block) {
      Row row{.size = block.columns};
      for (Index line = 0; line < block.rows; ++line) {
        for (std::size_t operand = 0; operand < views.size(); ++operand) {
          const Index start = block.offsets[operand] + line * nest.row_stride(operand);
          row.operands[operand] =
              frame.at<std::byte>(views[operand].address) + start * static_cast<Index>(size_of(views[operand].type));
          row.strides[operand] = nest.column_stride(operand);
        }
        function(row);
      }
    });
  });
}

using Table = std::map<const Op*, RowFunction>;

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
  table.insert({{&ops::Mod, map_row<scalar::mod<T>, T, T>}, {&ops::FloorMod, map_row<scalar::floor_mod<T>, T, T>}});
  if constexpr (std::is_integral_v<T>) {
    using Bits = std::make_unsigned_t<T>;
    table.insert({{&ops::Add, map_row<std::plus<Bits>{}, Bits, Bits>},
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
  constexpr RowFunction both = map_row<std::logical_and<bool>{}, bool, bool>;
  constexpr RowFunction either = map_row<std::logical_or<bool>{}, bool, bool>;
  constexpr RowFunction differ = map_row<std::not_equal_to<bool>{}, bool, bool>;
  return {{&ops::LogicalAnd, both},
          {&ops::LogicalOr, either},
          {&ops::LogicalXor, differ},
          {&ops::NotEqual, differ},
          {&ops::Equal, map_row<std::equal_to<bool>{}, bool, bool>},
          {&ops::LogicalNot, map_row<std::logical_not<bool>{}, bool>}};
}

template <class T>
RowFunction integer_division(bool rounding_down) {
  return rounding_down ? map_row<scalar::floor_divide<T>, T, T> : map_row<scalar::divide<T>, T, T>;
}

RowFunction infinity_test(bool negative, bool positive) {
  if (negative && positive) return map_row<[](float x) { return std::isinf(x); }, float>;
  if (negative) return map_row<[](float x) { return x == -INFINITY; }, float>;
  return positive ? map_row<[](float x) { return x == INFINITY; }, float> : nullptr;
}

/// The types that networks compute in. Conversions between two others are left to the reference kernel.
template <class T>
constexpr bool is_common = std::is_same_v<T, float> || std::is_same_v<T, std::int32_t> ||
                           std::is_same_v<T, std::int64_t> || std::is_same_v<T, bool>;

template <class From, class To>
void convert_halves(const Row row) {
  if (row.strides[1] != 1) return map_row<convert_element<To, From>, From>(row);
  convert_all(std::span(reinterpret_cast<const From*>(row.operands[1]), row.size),
              std::span(reinterpret_cast<To*>(row.operands[0]), row.size));
}

RowFunction conversion(ElementType from, ElementType to) {
  if (from == f16 && to == f32) return convert_halves<Float16, float>;
  if (from == f32 && to == f16) return convert_halves<float, Float16>;
  return with_type(from, [&]<class From>(From) {
    return with_type(to, []<class To>(To) -> RowFunction {
      constexpr bool with_f32 = std::is_same_v<From, float> || std::is_same_v<To, float>;
      if constexpr (with_f32 || (is_common<From> && is_common<To>)) return map_row<convert_element<To, From>, From>;
      return nullptr;
    });
  });
}

RowFunction find_function(const Node& node) {
  const ElementType type = node.inputs.back().type();
  if (node.is(ops::Convert)) return conversion(type, node.output().type());
  if (node.is(ops::Select)) {
    return with_width(type, []<class T>(T) -> RowFunction {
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

template <class T>
void plan_integer_clamp(Planner& planner) {
  const View source = planner.input(0);
  const Layout layout = Layout::dense(source.order());
  const T low = convert_element<T>(std::ceil(planner.attributes().real("min")));
  const T high = convert_element<T>(std::floor(planner.attributes().real("max")));
  planner.add_step("elementwise", [=, x = planner.arranged(source, layout).address,
                                   out = planner.output(layout).address, size = source.size()](const Frame& frame) {
    frame.workers.for_ranges(size, 1, [&](Index begin, Index end, int) {
      std::transform(frame.at<T>(x) + begin, frame.at<T>(x) + end, frame.at<T>(out) + begin,
                     [&](T value) { return std::min(std::max(value, low), high); });
    });
  });
}

}  // namespace

std::optional<Kernel> select_typed_elementwise(const Node& node, const Compilation& /*compilation*/) {
  if (node.is(ops::Clamp) && node.output().type() == i32) return Kernel{plan_integer_clamp<std::int32_t>};
  if (node.is(ops::Clamp) && node.output().type() == i64) return Kernel{plan_integer_clamp<std::int64_t>};
  const RowFunction function = find_function(node);
  if (function == nullptr) return std::nullopt;
  return Kernel{[function](Planner& planner) { plan_rows(planner, function); }};
}

}  // namespace tercet::cpu

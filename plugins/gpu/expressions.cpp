#include "plugins/gpu/expressions.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <map>

#include "tercet/plugin/ops.hpp"

namespace tercet::gpu {
namespace {

using namespace ops;
using Expressions = std::map<const Op*, std::string_view>;

const Expressions& on_reals() {
  static const Expressions table{
      {&Abs, "fabs($0)"},
      {&Acos, "acos($0)"},
      {&Acosh, "acosh($0)"},
      {&Asin, "asin($0)"},
      {&Asinh, "asinh($0)"},
      {&Atan, "atan($0)"},
      {&Atanh, "atanh($0)"},
      {&Ceiling, "ceil($0)"},
      {&Cos, "cos($0)"},
      {&Cosh, "cosh($0)"},
      {&Erf, "erf($0)"},
      {&Exp, "exp($0)"},
      {&Floor, "floor($0)"},
      {&Log, "log($0)"},
      {&Negative, "-$0"},
      {&Sign, "$0 > 0 ? 1.0f : $0 < 0 ? -1.0f : $0"},
      {&Sin, "sin($0)"},
      {&Sinh, "sinh($0)"},
      {&Sqrt, "sqrt($0)"},
      {&Tan, "tan($0)"},
      {&Tanh, "saturating_tanh($0)"},
      {&Relu, clamping},
      {&Clamp, clamping},
      {&Sigmoid, "sigmoid($0)"},
      {&Swish, "$0 * sigmoid($0)"},
      {&HSwish, "$0 * hard_sigmoid($0)"},
      {&HSigmoid, "hard_sigmoid($0)"},
      {&Mish, "$0 * saturating_tanh(soft_plus($0))"},
      {&SoftPlus, "soft_plus($0)"},
      {&SoftSign, "$0 / (1.0f + fabs($0))"},
      {&Elu, "$0 < 0 ? $L * expm1($0) : $0"},
      {&IsNaN, "isnan($0) != 0"},
      {&Add, addition},
      {&Subtract, "$0 - $1"},
      {&Multiply, multiplication},
      {&Divide, "$0 / $1"},
      {&Power, "pow($0, $1)"},
      {&Mod, "fmod($0, $1)"},
      {&FloorMod, "fmod($0, $1) + (OPPOSES(fmod($0, $1), $1) ? $1 : 0.0f)"},
      {&PRelu, "$0 < 0 ? $0 * $1 : $0"},
  };
  return table;
}

/// Sums and products have no sign, so that they wrap around.
const Expressions& on_integers() {
  static const Expressions table{
      {&Abs, "abs($0)"},
      {&Negative, "0 - (ulong)$0"},
      {&Sign, "($0 > 0) - ($0 < 0)"},
      {&Ceiling, "$0"},
      {&Floor, "$0"},
      {&Round, "$0"},
      {&Relu, "$0 < 0 ? 0 : $0"},
      {&Add, "(ulong)$0 + (ulong)$1"},
      {&Subtract, "(ulong)$0 - (ulong)$1"},
      {&Multiply, "(ulong)$0 * (ulong)$1"},
      {&Mod, "REMAINDER($0, $1)"},
      {&FloorMod, "REMAINDER($0, $1) + (OPPOSES(REMAINDER($0, $1), $1) ? $1 : 0)"},
      {&LogicalNot, "!$0"},
      {&LogicalAnd, "$0 & $1"},
      {&LogicalOr, "$0 | $1"},
      {&LogicalXor, "$0 ^ $1"},
      {&BitwiseAnd, "$0 & $1"},
      {&BitwiseOr, "$0 | $1"},
      {&BitwiseXor, "$0 ^ $1"},
  };
  return table;
}

const Expressions& on_both() {
  static const Expressions table{
      {&Maximum, "LARGER($0, $1)"},
      {&Minimum, "SMALLER($0, $1)"},
      {&Equal, "$0 == $1"},
      {&NotEqual, "$0 != $1"},
      {&Less, "$0 < $1"},
      {&LessEqual, "$0 <= $1"},
      {&Greater, "$0 > $1"},
      {&GreaterEqual, "$0 >= $1"},
      {&Select, "$0 != 0 ? $1 : $2"},
  };
  return table;
}

std::string conversion(ElementType from, ElementType to) {
  std::string x = from == f16 ? "from_half($0)" : from == bf16 ? "as_float((uint)$0 << 16)" : "$0";
  if (to == boolean) return x + " != 0";
  if (to == f16 || to == bf16) return fmt::format("{}((float){})", to == f16 ? "to_half" : "to_bfloat", x);
  return is_float(from) && to != f32 ? fmt::format("convert_{}_sat({})", opencl_type(to), x) : x;
}

std::string integer_clamp(const Attributes& attributes, ElementType type) {
  const auto bound = [&](double real) {
    const std::int64_t bits = to_integers(Tensor::copy_of(f64, {}, &real).converted(type)).front();
    return fmt::format("({}){:#x}UL", opencl_type(type), static_cast<std::uint64_t>(bits));
  };
  return fmt::format("min(max($0, {}), {})", bound(std::ceil(attributes.real("min"))),
                     bound(std::floor(attributes.real("max"))));
}

}  // namespace

std::string expression_of(const Node& node) {
  const Attributes& attributes = node.attributes;
  const ElementType type = node.inputs.back().type();
  if (type == f64 || node.output().type() == f64) return {};
  if (node.is(Convert)) return conversion(type, node.output().type());
  if (is_float(type) && type != f32) return {};
  for (const Expressions* table : {&on_both(), type == f32 ? &on_reals() : &on_integers()}) {
    if (const auto found = table->find(node.op); found != table->end()) return std::string(found->second);
  }
  if (node.is(Gelu)) return "gelu_" + attributes.text("approximation_mode") + "($0)";
  if (node.is(Round)) return attributes.text("mode") == "half_to_even" ? "rint($0)" : "round($0)";
  if (node.is(IsInf)) {
    return fmt::format("isinf($0) && ($0 < 0 ? {} : {})", attributes.flag("detect_negative"),
                       attributes.flag("detect_positive"));
  }
  if (node.is(BitwiseNot)) return type == boolean ? "!$0" : "~$0";
  if (node.is(Clamp)) return integer_clamp(attributes, type);
  if (!node.is(Divide)) return {};
  return attributes.flag("m_pythondiv") ? "QUOTIENT($0, $1) - OPPOSES(REMAINDER($0, $1), $1)" : "QUOTIENT($0, $1)";
}

std::string_view opencl_type(ElementType type) {
  constexpr std::array names{"uchar", "uchar", "char",   "ushort", "short", "uint",  "int",
                             "ulong", "long",  "ushort", "ushort", "float", "double"};
  return names[static_cast<std::size_t>(type)];
}

}  // namespace tercet::gpu

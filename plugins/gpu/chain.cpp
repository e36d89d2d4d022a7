#include "plugins/gpu/chain.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "tercet/plugin/ops.hpp"

namespace tercet::gpu {
namespace {

using namespace ops;
using Expressions = std::map<const Op*, std::string_view>;

constexpr std::string_view multiplication = "$0 * $1";
constexpr std::string_view addition = "$0 + $1";
constexpr std::string_view clamping = "bounded($0, $L, $H)";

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

/// In terms of the node's inputs, `$0` to `$2`; empty if there is none.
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

/// Replaces each `$` and the letter after it.
std::string substituted(std::string_view expression, const std::function<std::string(char)>& replacement) {
  std::string text;
  for (std::size_t at = 0; at < expression.size(); ++at) {
    text += expression[at] == '$' ? replacement(expression[++at]) : std::string(1, expression[at]);
  }
  return text;
}

std::string_view access_type(ElementType type) { return type == f32 ? "real" : opencl_type(type); }

/// The link's four results. Its operands' quads are named `first_operand` and on.
std::string quad_expression(const Link& link, std::size_t slot, std::string_view chain, std::size_t first_operand) {
  std::string text;
  for (const char lane : {'x', 'y', 'z', 'w'}) {
    const auto replacement = [&](char name) {
      if (name == 'L' || name == 'H') return fmt::format("result.{}[{}]", name == 'L' ? "low" : "high", slot);
      if (name == '0') return fmt::format("{}[i].{}", chain, lane);
      return fmt::format("quads{}[i].{}", first_operand + (name - '1'), lane);
    };
    text += fmt::format("{}({})({})", text.empty() ? "" : ", ", opencl_type(link.type),
                        substituted(link.expression, replacement));
  }
  return fmt::format("({}4)({})", opencl_type(link.type), text);
}

}  // namespace

std::string_view opencl_type(ElementType type) {
  constexpr std::array names{"uchar", "uchar", "char",   "ushort", "short", "uint",  "int",
                             "ulong", "long",  "ushort", "ushort", "float", "double"};
  return names[static_cast<std::size_t>(type)];
}

std::optional<Link> as_link(const Node& node, std::size_t place) {
  if (node.inputs.empty()) return std::nullopt;
  Link link{expression_of(node), node.output().type()};
  if (link.expression.empty()) return std::nullopt;
  for (std::size_t input = 0; input < node.inputs.size(); ++input) {
    if (input != place) link.operands.push_back({node.inputs[input].type(), node.inputs[input].id()});
  }
  if (!node.is(Add) && !node.is(Multiply)) {
    link.expression = substituted(link.expression, [&](char name) {
      const auto input = static_cast<std::size_t>(name - '0');
      return std::string{'$', name > '9' || input > place ? name : input == place ? '0' : static_cast<char>(name + 1)};
    });
  }
  if (node.is(Relu)) link.high = INFINITY;
  if (node.is(Elu)) link.low = static_cast<float>(node.attributes.real("alpha"));
  if (node.is(Clamp)) {
    link.low = static_cast<float>(node.attributes.real("min"));
    link.high = static_cast<float>(node.attributes.real("max"));
  }
  return link;
}

void Chain::standardise() {
  if (type != f32) return;
  std::vector<Link> standard;
  auto next = links.begin();
  for (const std::string_view expression : {multiplication, addition, addition, clamping}) {
    if (next != links.end() && next->expression == expression) {
      standard.push_back(*next++);
    } else {
      standard.push_back({.expression = std::string(expression), .used = false});
      if (expression != clamping) standard.back().operands.push_back({f32, 0});
    }
  }
  if (next == links.end()) links = std::move(standard);
}

Source Chain::appended_to(Source source) const {
  std::string operands;
  std::string body;
  std::string chain = "chain";
  ElementType chain_type = type;
  for (std::size_t slot = 0; slot < links.size(); ++slot) {
    const Link& link = links[slot];
    const std::string results = quad_expression(link, slot, chain, source.link_operands);
    if (link.type != chain_type) {
      chain = fmt::format("chain{}", slot);
      chain_type = link.type;
      body += fmt::format("  {}4 {}[QUADS] = {{0}};\n", opencl_type(chain_type), chain);
    }
    body += fmt::format("  if (result.links & {}) {{\n", 1U << slot);
    for (const Link::Operand& operand : link.operands) {
      const std::size_t number = source.link_operands++;
      operands += fmt::format(", as(operand{})", number);
      body += fmt::format("    {}4 quads{}[QUADS] = {{0}};\n", opencl_type(operand.type), number);
      body += operand.type == f32 ? fmt::format("    load_reals(quads{0}, PASS(operand{0}), place);\n", number)
                                  : fmt::format("    LOAD_QUADS({1}, quads{0}, operand{0}, place)\n", number,
                                                opencl_type(operand.type));
    }
    body += fmt::format("    UNROLLED for (int i = 0; i < QUADS; ++i) {}[i] = {};\n  }}\n", chain, results);
  }
  body += chain_type == f32 ? fmt::format("  store_reals({}, result, PASS(fault), PASS(y), place);\n", chain)
                            : fmt::format("  STORE_QUADS({}, {}, place)\n", opencl_type(chain_type), chain);
  source.finish = fmt::format(
      "#define LINK_OPERANDS(as) {}\n"
      "INLINE void finish(RESULT_PARAMETERS, VALUE4* chain, const Place place) {{\n{}}}\n",
      operands, body);
  source.define("VALUE", opencl_type(type)).define("VALUE4", fmt::format("{}4", opencl_type(type)));
  return source.define("LOAD_VALUE", fmt::format("load_{}", access_type(type)));
}

}  // namespace tercet::gpu

#include "plugins/gpu/chain.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tercet/plugin/ops.hpp"

namespace tercet::gpu {
namespace {

using namespace ops;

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

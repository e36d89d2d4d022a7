#include "model_optimizer/common/name_tables.hpp"
#include "model_optimizer/mxnet/layer.hpp"
#include "tercet/plugin/text.hpp"

namespace tercet::mxnet {
namespace {

using NamedOp = std::pair<std::string_view, const Op*>;

constexpr NamedOp unary_ops[] = {{"abs", &ops::Abs},     {"arccos", &ops::Acos},     {"arcsin", &ops::Asin},
                                 {"arctan", &ops::Atan}, {"ceil", &ops::Ceiling},    {"cos", &ops::Cos},
                                 {"cosh", &ops::Cosh},   {"erf", &ops::Erf},         {"exp", &ops::Exp},
                                 {"floor", &ops::Floor}, {"log", &ops::Log},         {"negative", &ops::Negative},
                                 {"relu", &ops::Relu},   {"sigmoid", &ops::Sigmoid}, {"sign", &ops::Sign},
                                 {"sin", &ops::Sin},     {"sinh", &ops::Sinh},       {"softsign", &ops::SoftSign},
                                 {"sqrt", &ops::Sqrt},   {"tan", &ops::Tan},         {"tanh", &ops::Tanh}};

constexpr NamedOp binary_ops[] = {{"add", &ops::Add},         {"plus", &ops::Add},
                                  {"sub", &ops::Subtract},    {"minus", &ops::Subtract},
                                  {"mul", &ops::Multiply},    {"div", &ops::Divide},
                                  {"mod", &ops::FloorMod},    {"power", &ops::Power},
                                  {"maximum", &ops::Maximum}, {"minimum", &ops::Minimum},
                                  {"equal", &ops::Equal},     {"not_equal", &ops::NotEqual},
                                  {"greater", &ops::Greater}, {"greater_equal", &ops::GreaterEqual},
                                  {"lesser", &ops::Less},     {"lesser_equal", &ops::LessEqual}};

/// A comparison gives 0 or 1 in its operands' type, and integers divide toward zero.
Value combine(const Layer& layer, const Op& op, Term a, Term b) {
  const LayerBuilder& build = layer.build;
  const ElementType type = layer.input().type();
  if (&op != &ops::Divide || is_float(type)) return build.convert(build.apply(op, a, b), type);
  const auto value_of = [&](Term term) {
    return std::holds_alternative<Value>(term) ? std::get<Value>(term) : build.scalar(type, std::get<double>(term));
  };
  return build(op, {value_of(a), value_of(b)}, {{"m_pythondiv", false}});
}

}  // namespace

/// An op on two operands is spelled as "elemwise_add", "broadcast_add", "_plus", "_Plus", "_plus_scalar" or
/// "_PlusScalar". With an r, as in "_rminus_scalar", the number comes first.
std::function<Value(const Layer&)> find_elementwise(std::string_view op) {
  if (const Op* unary = look_up(unary_ops, op)) {
    return [unary](const Layer& layer) { return layer.build(*unary, {layer.input()}); };
  }
  const std::string lower = lower_case(op);
  std::string_view name = lower;
  for (const std::string_view prefix : {"elemwise_", "broadcast_", "_"}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  const bool has_number = name.ends_with("scalar");
  if (has_number) name.remove_suffix(name.ends_with("_scalar") ? 7 : 6);
  const bool is_reversed = has_number && name.starts_with('r');
  const Op* const binary = look_up(binary_ops, name.substr(is_reversed ? 1 : 0));
  if (binary == nullptr) return nullptr;
  return [=](const Layer& layer) {
    const Term other = has_number ? Term(layer.settings.real("scalar")) : layer.input(1);
    return is_reversed ? combine(layer, *binary, other, layer.input()) : combine(layer, *binary, layer.input(), other);
  };
}

}  // namespace tercet::mxnet

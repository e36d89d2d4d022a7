#include "core/passes/matching.hpp"
#include "core/passes/rules/rules.hpp"

namespace tercet::passes {
namespace {

/// The sorted axes of a ReduceMean that keeps them. Empty for any other node.
Ints mean_axes(const Node& node) {
  if (!node.is(ops::ReduceMean) || !node.attributes.flag("keep_dims")) return {};
  Ints axes = known_axes(node.inputs[1], node.output().rank()).value_or(Ints{});
  std::ranges::sort(axes);
  return axes;
}

/// Walks back from a divisor to the variance that it is made from.
class Deviation {
 public:
  explicit Deviation(Value start) : value_(start) {}

  /// Steps over a node of this op, whose second input, if one is given, is that scalar.
  bool take(const Op& op, std::optional<double> operand = std::nullopt) {
    const Node* node = made_by(value_, op);
    if (node == nullptr || (operand && scalar_of(node->inputs[1]) != operand)) return false;
    pieces.push_back(node);
    value_ = node->inputs[0];
    return true;
  }

  /// Steps over 1 / d or d^-1.
  bool take_reciprocal() {
    const Node* divide = made_by(value_, ops::Divide);
    if (divide == nullptr || scalar_of(divide->inputs[0]) != 1) return take(ops::Power, -1);
    pieces.push_back(divide);
    value_ = divide->inputs[1];
    return true;
  }

  bool take_epsilon(std::string_view place) {
    const double number = value_.node->is(ops::Add) ? scalar_of(value_.node->inputs[1]).value_or(0) : 0;
    if (number <= 0) return false;
    attributes = {{"eps", number}, {"normalize_variance", true}, {"eps_mode", std::string(place)}};
    return take(ops::Add);
  }

  /// Steps over sqrt(v + eps) or sqrt(v) + eps.
  bool take_root() {
    return take(ops::Sqrt) ? take_epsilon("inside_sqrt") : take_epsilon("outside_sqrt") && take(ops::Sqrt);
  }

  const Node& next() const { return *value_.node; }

  Nodes pieces;
  /// The MVN's.
  Attributes attributes;

 private:
  Value value_;
};

Proposal normalized(Value numerator, Value divisor, bool is_reciprocal) {
  const Node* gain = made_with_constant(numerator, ops::Multiply);
  const Node* centered = made_by(gain != nullptr ? gain->inputs[0] : numerator, ops::Subtract);
  if (centered == nullptr || !is_float(numerator.type())) return {};
  const Value x = centered->inputs[0];
  const Node& mean = *centered->inputs[1].node;
  const Ints axes = mean_axes(mean);
  if (axes.empty() || mean.inputs[0] != x) return {};

  Deviation deviation(divisor);
  const bool is_deviation = is_reciprocal && deviation.take(ops::Power, -0.5)
                                ? deviation.take_epsilon("inside_sqrt")
                                : (!is_reciprocal || deviation.take_reciprocal()) && deviation.take_root();
  if (!is_deviation || mean_axes(deviation.next()) != axes) return {};
  deviation.take(ops::ReduceMean);
  if (deviation.next().inputs != std::vector(2, centered->output()) || !deviation.take(ops::Multiply)) return {};

  Nodes absorbed = deviation.pieces;
  absorbed.insert(absorbed.end(), {centered, &mean});
  if (gain != nullptr) absorbed.push_back(gain);
  const auto whole = [=, attributes = deviation.attributes](const PatchBuilder& build) {
    const Value result = build(ops::MVN, {x, build.integers(axes)}, attributes);
    return gain != nullptr ? build.copy(*gain, {result, gain->inputs[1]}) : result;
  };
  return Patch{absorbed, whole};
}

Proposal layer_norm(const Node& root, const Context&) {
  if (root.is(ops::Divide)) return normalized(root.inputs[0], root.inputs[1], false);
  const Proposal patch = normalized(root.inputs[0], root.inputs[1], true);
  return patch ? patch : normalized(root.inputs[1], root.inputs[0], true);
}

}  // namespace

Rules layer_norm_rules() { return {{{&ops::Divide, &ops::Multiply}, layer_norm}}; }

}  // namespace tercet::passes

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

/// What a divisor, or its reciprocal, is the standard deviation of.
struct Statistics {
  /// x - mean(x).
  const Node* centered = nullptr;
  Ints axes;
  Attributes attributes;
  Nodes pieces;

  Value normalized(const Builder& build) const {
    return build(ops::MVN, {centered->inputs[0], build.integers(axes)}, attributes);
  }
};

std::optional<Statistics> statistics_of(Value divisor, bool is_reciprocal) {
  if (!is_float(divisor.type())) return std::nullopt;
  Deviation deviation(divisor);
  const bool is_deviation = is_reciprocal && deviation.take(ops::Power, -0.5)
                                ? deviation.take_epsilon("inside_sqrt")
                                : (!is_reciprocal || deviation.take_reciprocal()) && deviation.take_root();
  const Ints axes = is_deviation ? mean_axes(deviation.next()) : Ints{};
  if (axes.empty()) return std::nullopt;
  deviation.take(ops::ReduceMean);
  const Node& square = deviation.next();
  if (!deviation.take(ops::Multiply) || square.inputs[0] != square.inputs[1]) return std::nullopt;
  const Node& centered = deviation.next();
  if (!deviation.take(ops::Subtract)) return std::nullopt;
  const Node& mean = *centered.inputs[1].node;
  if (mean_axes(mean) != axes || mean.inputs[0] != centered.inputs[0]) return std::nullopt;
  deviation.pieces.push_back(&mean);
  return Statistics{&centered, axes, deviation.attributes, deviation.pieces};
}

/// (x - mean) / deviation, perhaps with the gain in the numerator.
Proposal quotient_form(const Node& root, const Context&) {
  const bool is_reciprocal = root.is(ops::Multiply);
  for (std::size_t place = 0; place < (is_reciprocal ? 2 : 1); ++place) {
    const Node* gain = made_with_constant(root.inputs[place], ops::Multiply);
    const Node* centered = made_by(gain != nullptr ? gain->inputs[0] : root.inputs[place], ops::Subtract);
    auto found = centered != nullptr ? statistics_of(root.inputs[1 - place], is_reciprocal) : std::nullopt;
    if (!found || found->centered != centered) continue;
    if (gain != nullptr) found->pieces.push_back(gain);
    return Patch{found->pieces, [=](const PatchBuilder& build) {
                   const Value result = found->normalized(build);
                   return gain != nullptr ? build.copy(*gain, {result, gain->inputs[1]}) : result;
                 }};
  }
  return {};
}

bool is_product_of(const Node& node, Value a, Value b) {
  return node.is(ops::Multiply) && (node.inputs == std::vector{a, b} || node.inputs == std::vector{b, a});
}

/// x * factor + (bias - mean * factor) with factor = gain / deviation, as TensorFlow writes it.
Proposal scale_and_shift_form(const Node& root, const Context&) {
  const std::size_t place = root.inputs[0].node->is(ops::Subtract) ? 0 : 1;
  const Node* shift = made_by(root.inputs[place], ops::Subtract);
  const Node* scaled = made_by(root.inputs[1 - place], ops::Multiply);
  if (shift == nullptr || scaled == nullptr) return {};
  const Node* scaled_mean = shift->inputs[1].node;
  for (const Value factor : scaled->inputs) {
    const Node* gain = made_with_constant(factor, ops::Multiply);
    std::optional<Statistics> found = statistics_of(gain != nullptr ? gain->inputs[0] : factor, true);
    if (!found || !is_product_of(*scaled, found->centered->inputs[0], factor)) continue;
    if (!is_product_of(*scaled_mean, found->centered->inputs[1], factor)) continue;
    found->pieces.insert(found->pieces.end(), {shift, scaled, scaled_mean, factor.node});
    return Patch{found->pieces, [=](const PatchBuilder& build) {
                   Value result = found->normalized(build);
                   if (gain != nullptr) result = build.copy(*gain, {result, gain->inputs[1]});
                   return build(ops::Add, {result, shift->inputs[0]});
                 }};
  }
  return {};
}

/// Keras 3 writes that shift as -mean * factor + bias.
Proposal negated_shift(const Node& root, const Context&) {
  const Node* product = root.inputs[1].known() ? made_by(root.inputs[0], ops::Multiply) : nullptr;
  for (std::size_t side = 0; product != nullptr && side < 2; ++side) {
    const Node* negative = made_by(product->inputs[side], ops::Negative);
    if (negative == nullptr || mean_axes(*negative->inputs[0].node).empty()) continue;
    return Patch{{product, negative}, [=, &root](const PatchBuilder& build) {
                   return build(
                       ops::Subtract,
                       {root.inputs[1], build.copy(*product, {negative->inputs[0], product->inputs[1 - side]})});
                 }};
  }
  return {};
}

}  // namespace

Rules layer_norm_rules() {
  return {{{&ops::Divide, &ops::Multiply}, quotient_form},
          {{&ops::Add}, scale_and_shift_form},
          {{&ops::Add}, negated_shift}};
}

}  // namespace tercet::passes

// Activations and arithmetic.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "plugins/fpga_dla/compiler/lowering/fusion.hpp"
#include "plugins/fpga_dla/compiler/lowering/rules.hpp"
#include "tercet/plugin/elementwise.hpp"
#include "tercet/plugin/ops.hpp"

namespace tercet::fpga {
namespace {

constexpr double largest_factor = 1e12;
constexpr double largest_power = 8;

/// A constant's extent when it broadcasts to the node's output.
Extent broadcast_extent(const Node& node, const Tensor& constant) {
  Shape shape = constant.shape();
  shape.insert(shape.begin(), node.output().rank() - shape.size(), 1);
  return extent_of(shape);
}

bool is_per_channel(const Node& node, const Tensor& constant) {
  return constant.size() == 1 ||
         broadcast_extent(node, constant).channels == static_cast<std::int64_t>(constant.size());
}

Reals by_channel(const Tensor& constant, std::int64_t channels) {
  Reals values = to_reals(constant);
  values.resize(channels, values.front());
  return values;
}

/// Which input of two is the constant; the second if both are, and its rank is no higher.
std::optional<std::size_t> constant_place(const Node& node) {
  if (node.inputs[1].known() && node.inputs[0].rank() == node.output().rank()) return 1;
  return node.inputs[0].known() ? std::optional<std::size_t>(0) : std::nullopt;
}

bool has_one_number(const Node& node, std::size_t place) {
  return node.inputs[place].known() && node.inputs[place].known().size() == 1 &&
         node.inputs[1 - place].rank() == node.output().rank();
}

double number_at(const Node& node, std::size_t place) { return to_reals(node.inputs[place].known()).front(); }

std::string activation_refusal(const Architecture& architecture, const Node&) {
  return block_refusal(architecture.has_activation, "activation");
}

/// The node's op on its first input, which the reference kernel tabulates.
Held lower_function(Lowering& lowering, const Node& node) {
  const Reals points = table_points();
  std::vector<Tensor> inputs{Tensor(f64, {std::ssize(points)}, points.data())};
  if (node.inputs.size() > 1) inputs.push_back(node.inputs[1].known().converted(f64).reshaped({}));
  const Lanes entries = table_entries_for(to_reals(node.op->evaluate(node.attributes, inputs).front()));
  return Held::of(apply_table(lowering, lowering.features(node.inputs[0]), entries));
}

std::string power_refusal(const Architecture& architecture, const Node& node) {
  const bool is_taken = has_one_number(node, 1) && number_at(node, 1) > 0 && number_at(node, 1) <= largest_power;
  if (!is_taken) {
    return fmt::format("its exponent must be one constant above 0 and up to {}", largest_power);
  }
  return activation_refusal(architecture, node);
}

Held lower_power(Lowering& lowering, const Node& node) {
  if (number_at(node, 1) != 2 || !lowering.architecture.has_eltwise) return lower_function(lowering, node);
  FeatureMap x = lowering.features(node.inputs[0]);
  x.writers.clear();
  return Held::of(combine(lowering, Eltwise::multiply, x, x, x.extent()));
}

struct Bounds {
  std::size_t place = 0;
  double low = -largest_feature;
  double high = largest_feature;
};

std::optional<Bounds> bounds_of(const Node& node) {
  if (node.is(ops::Relu)) return Bounds{.low = 0};
  if (node.is(ops::Clamp)) return Bounds{0, node.attributes.real("min"), node.attributes.real("max")};
  for (const std::size_t place : {1, 0}) {
    if (!has_one_number(node, place)) continue;
    Bounds bounds{1 - place};
    (node.is(ops::Maximum) ? bounds.low : bounds.high) = number_at(node, place);
    return bounds;
  }
  return {};
}

std::string clamp_refusal(const Architecture& architecture, const Node& node) {
  const std::optional<Bounds> bounds = bounds_of(node);
  if (!bounds) return "one of its inputs must be a single constant";
  const bool is_in_range = bounds->low <= largest_feature && bounds->high >= -largest_feature;
  if (!is_in_range) return "its bounds leave no value that FP16 holds";
  return first_reason({tensor_refusal(node.inputs[bounds->place]), activation_refusal(architecture, node)});
}

Held lower_clamp(Lowering& lowering, const Node& node) {
  const Bounds bounds = *bounds_of(node);
  return Held::of(apply_clamp(lowering, lowering.features(node.inputs[bounds.place]), bounds.low, bounds.high));
}

std::string slope_refusal(const Architecture& architecture, const Node& node) {
  if (std::string reason = constant_refusal(node.inputs[1], "its slopes", largest_feature); !reason.empty())
    return reason;
  if (!is_per_channel(node, node.inputs[1].known()) || node.inputs[0].shape()[1] != node.output().shape()[1]) {
    return "it must have one slope, or one for each channel";
  }
  return activation_refusal(architecture, node);
}

Held lower_slope(Lowering& lowering, const Node& node) {
  const FeatureMap x = lowering.features(node.inputs[0]);
  return Held::of(apply_slopes(lowering, x, by_channel(node.inputs[1].known(), x.channels)));
}

FeatureMap negated(Lowering& lowering, const FeatureMap& x) {
  return scale_and_shift(lowering, x, Reals(x.channels, -1), Reals(x.channels, 0));
}

Held lower_negative(Lowering& lowering, const Node& node) {
  return Held::of(negated(lowering, lowering.features(node.inputs[0])));
}

bool multiplies(const Node& node) { return node.is(ops::Multiply) || node.is(ops::Divide); }

/// What the node adds to its other input, or multiplies it by.
Tensor term_of(const Node& node, std::size_t place) {
  const Tensor& constant = node.inputs[place].known();
  if (place == 0 || node.is(ops::Add) || node.is(ops::Multiply)) return constant;
  Tensor term = constant.clone();
  for (float& element : term.data<float>()) element = node.is(ops::Divide) ? 1 / element : -element;
  return term;
}

std::string arithmetic_refusal(const Architecture& architecture, const Node& node) {
  const std::optional<std::size_t> place = constant_place(node);
  if (node.is(ops::Divide) && place != 1) return "its divisor must be constant";
  for (std::size_t other = 0; other < 2; ++other) {
    if (other == place) continue;
    if (node.inputs[other].rank() != node.output().rank()) return "inputs that are not constant must have all its axes";
    if (std::string reason = tensor_refusal(node.inputs[other]); !reason.empty()) return reason;
  }
  const bool needs_eltwise = !place || !is_per_channel(node, node.inputs[*place].known());
  if (place) {
    const double limit = multiplies(node) && !needs_eltwise ? largest_factor : largest_feature;
    const Tensor term = term_of(node, *place);
    if (!std::ranges::all_of(term.data<float>(), [&](float element) { return std::abs(element) <= limit; })) {
      return "its constant is outside the overlay's range";
    }
  }
  return block_refusal(architecture.has_eltwise || !needs_eltwise, "eltwise");
}

/// The shift of a graph input's channels is left for its convolution, which may then still read patches.
std::optional<Held> deferred_shift(Lowering& lowering, const Node& node) {
  const Node* reader = lowering.readers().only(node.output());
  Held x = lowering.held(node.inputs[0]);
  if (!x.port || reader == nullptr || !reader->is(ops::Convolution) || multiplies(node) || constant_place(node) != 1 ||
      !is_per_channel(node, node.inputs[1].known()) || node.inputs[0].shape() != node.output().shape()) {
    return {};
  }
  x.shift = Shift{by_channel(term_of(node, 1), extent_of(node.output()).channels), lowering.pass};
  return x;
}

Held lower_arithmetic(Lowering& lowering, const Node& node) {
  if (std::optional<Held> x = deferred_shift(lowering, node)) return *x;
  const Extent extent = extent_of(node.output());
  const Eltwise operation = multiplies(node) ? Eltwise::multiply : Eltwise::add;
  const auto operand = [&](std::size_t place) {
    const FeatureMap x = lowering.features(node.inputs[place]);
    return place == 1 && node.is(ops::Subtract) ? negated(lowering, x) : x;
  };
  const auto lanes_for = [&](const FeatureMap& x) {
    return x.channels == extent.channels ? x.lanes : lowering.dense_lanes(extent.channels);
  };

  if (const std::optional<std::size_t> place = constant_place(node)) {
    FeatureMap x = operand(1 - *place);
    x = lowering.with_lanes(x, lanes_for(x));
    const Tensor term = term_of(node, *place);
    if (!is_per_channel(node, term)) {
      const FeatureMap constant = lowering.from_constant(term, broadcast_extent(node, term), x.lanes);
      return Held::of(combine(lowering, operation, x, constant, extent));
    }
    const Reals terms = by_channel(term, x.channels);
    return Held::of(multiplies(node) ? scale_and_shift(lowering, x, terms, Reals(x.channels, 0))
                                     : scale_and_shift(lowering, x, Reals(x.channels, 1), terms));
  }
  FeatureMap a = operand(0);
  FeatureMap b = operand(1);
  // The smaller one is the one to rearrange.
  const auto size = [](const FeatureMap& x) { return std::pair(x.channels, x.images * x.view.height * x.view.width); };
  if (size(a) < size(b)) std::swap(a, b);
  return Held::of(combine(lowering, operation, a, lowering.with_lanes(b, a.lanes), extent));
}

std::string no_refusal(const Architecture&, const Node&) { return ""; }

}  // namespace

std::vector<Rule> pointwise_rules() {
  using namespace ops;
  // Tables suit functions that are smooth between their points, and finite at zero, which holes hold.
  return {{smooth_ops(), activation_refusal, lower_function},
          {{&Power}, power_refusal, lower_power},
          {{&Relu, &Clamp, &Maximum, &Minimum}, clamp_refusal, lower_clamp},
          {{&PRelu}, slope_refusal, lower_slope},
          {{&Negative}, no_refusal, lower_negative},
          {{&Add, &Subtract, &Multiply, &Divide}, arithmetic_refusal, lower_arithmetic}};
}

}  // namespace tercet::fpga

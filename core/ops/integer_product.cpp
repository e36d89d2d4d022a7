#include "tercet/plugin/integer_product.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/ops/arithmetic.hpp"
#include "core/ops/common.hpp"
#include "core/ops/window_geometry.hpp"

namespace tercet {
namespace {

bool is_matrix_product(const PartialShape& weights) { return weights.size() == 2; }
const Op& plain_op(const PartialShape& weights) {
  return is_matrix_product(weights) ? ops::MatMul : ops::GroupConvolution;
}

Outputs integer_product_rule(const Operands& operands) {
  if (operands[0].type != u8 || operands[2].type != u8) fail("the input and its zero point must be u8");
  require_one_element(operands[2], "the input's zero point");
  if (size_of(operands[1].type) != 1 || operands.attributes.flag("transpose_a")) fail("it takes plain codes of 8 bits");
  require_same_type(operands[1], operands[3]);
  const TensorInfo x{f32, operands[0].shape};
  const TensorInfo weights{f32, operands[1].shape};
  PartialShape shape = plain_op(weights.shape).rule({operands.attributes, std::array{&x, &weights}}).front().shape;
  const std::size_t axis = is_matrix_product(weights.shape) ? shape.size() - 1 : 1;
  for (const std::size_t place : {3, 4, 5}) {
    const bool fits = operands[place].shape == PartialShape{shape[axis]} && (place == 3 || operands[place].type == f32);
    if (!fits) fail("input {} must be a list with an element for each output channel", place);
  }
  const std::optional<Requantization> codes = Requantization::of(operands.attributes);
  if (operands.size() == 7) {
    const TensorInfo& residual = operands[6];
    require_rank(residual, std::ssize(shape), "the residual");
    if (!codes || residual.type != u8 || residual.shape[axis] != shape[axis]) fail("the residual does not fit");
    shape = broadcast_shapes(shape, residual.shape);
  }
  return {{codes ? u8 : f32, shape}};
}

Tensor applied(const Op& op, const std::vector<Tensor>& inputs) { return op.evaluate(op.complete({}), inputs).front(); }

/// A list shaped to run along the axes of `like` from `first` up to `end`.
Tensor along(const Tensor& list, const Tensor& like, std::size_t first, std::size_t end) {
  Shape shape(like.shape().size(), 1);
  std::copy(like.shape().data() + first, like.shape().data() + end, shape.data() + first);
  return list.reshaped(shape);
}

Tensor scaled_sums(const KernelCall& call) {
  const Tensor& weights = call.inputs[1];
  const PartialShape weights_shape = to_partial(weights.shape());
  const bool is_matrix = is_matrix_product(weights_shape);
  const std::size_t first = is_matrix && !call.attributes.flag("transpose_b") ? 1 : 0;
  const auto centred = [](const Tensor& codes, const Tensor& zero) {
    return applied(ops::Subtract, {codes.converted(f64), zero.converted(f64)});
  };
  const std::array factors{centred(call.inputs[0], call.inputs[2].reshaped({})),
                           centred(weights, along(call.inputs[3], weights, first, is_matrix ? first + 1 : 2))};
  const Tensor sums = plain_op(weights_shape).evaluate(call.attributes, factors).front().converted(f32);
  const std::size_t axis = is_matrix ? sums.shape().size() - 1 : 1;
  const Tensor scaled = applied(ops::Multiply, {sums, along(call.inputs[4], sums, axis, axis + 1)});
  return applied(ops::Add, {scaled, along(call.inputs[5], sums, axis, axis + 1)});
}

void integer_product(const KernelCall& call) {
  Tensor results = scaled_sums(call);
  if (const std::optional<Requantization> codes = Requantization::of(call.attributes)) {
    for (float& t : results.data<float>()) {
      if (codes->rounds_first) t = std::clamp(std::nearbyint(t), codes->first_low, codes->first_high);
      if (codes->rescales) t = t * codes->own_scale + codes->shift;
    }
    if (call.inputs.size() == 7) {
      const Tensor factor = scalar_of(f32, codes->residual_scale);
      results = applied(ops::Add, {results, applied(ops::Multiply, {call.inputs[6].converted(f32), factor})});
    }
    for (float& t : results.data<float>()) {
      t = std::clamp<float>(std::nearbyint(t) + static_cast<float>(codes->zero_point), codes->low, codes->high);
    }
  }
  store(results, call.outputs[0]);
}

}  // namespace

std::optional<Requantization> Requantization::of(const Attributes& attributes) {
  const Ints& codes = attributes.integers("codes");
  if (codes.empty()) return std::nullopt;
  Requantization result{static_cast<int>(codes.at(0)), static_cast<int>(codes.at(1)), static_cast<int>(codes.at(2))};
  const auto number = [&](std::string_view name, std::size_t place) {
    return static_cast<float>(attributes.reals(name).at(place));
  };
  result.rescales = !attributes.reals("rescaling").empty();
  if (result.rescales) {
    result.own_scale = number("rescaling", 0);
    result.residual_scale = number("rescaling", 1);
    result.shift = number("rescaling", 2);
  }
  result.rounds_first = !attributes.reals("first_bounds").empty();
  if (result.rounds_first) {
    result.first_low = number("first_bounds", 0);
    result.first_high = number("first_bounds", 1);
  }
  return result;
}

void Requantization::write_to(Attributes& attributes) const {
  attributes.set("codes", Ints{zero_point, low, high});
  attributes.set("rescaling", rescales ? Reals{own_scale, residual_scale, shift} : Reals{});
  attributes.set("first_bounds", rounds_first ? Reals{first_low, first_high} : Reals{});
}

const Op ops::IntegerProduct({
    .name = "IntegerProduct",
    .version = "tercet1",
    .min_inputs = 6,
    .max_inputs = 7,
    .attributes = window_attributes({{"dilations", Ints{}},
                                     {"transpose_a", false},
                                     {"transpose_b", false},
                                     {"codes", Ints{}},
                                     {"rescaling", Reals{}},
                                     {"first_bounds", Reals{}}}),
    .rule = integer_product_rule,
    .kernel = integer_product,
    .macs = [](const Operands& operands,
               const PartialShape& output) { return plain_op(operands[1].shape).macs(operands, output); },
});

}  // namespace tercet

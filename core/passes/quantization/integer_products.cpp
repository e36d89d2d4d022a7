// Rules that make an IntegerProduct of a quantised layer, and then fold into it what follows.
#include <cmath>

#include "core/passes/matching.hpp"
#include "core/passes/quantization/quantization.hpp"
#include "tercet/plugin/integer_product.hpp"

namespace tercet::passes {
namespace {

/// No sum of so many products of two bytes passes 32 bits.
constexpr std::int64_t max_terms = 32'768;
/// Integer kernels write their padding out, so windows that reach further stay in f32.
constexpr std::int64_t max_reach = 128;
/// Groups with fewer weights for a tap, unless they have just one, would leave the vectors nearly empty.
constexpr std::int64_t min_group_weights = 16;

constexpr std::size_t scales_input = 4;
constexpr std::size_t biases_input = 5;

/// The axes of a tensor that together number a layer's output channels.
struct ChannelAxes {
  std::int64_t rank, first, end, count;

  /// Whether an operand that broadcasts to the tensor has one element, or one for each channel.
  bool holds(Value operand) const {
    if (!is_static(operand.shape()) || operand.rank() > rank) return false;
    const Shape shape = padded_to_rank(to_shape(operand.shape()), rank);
    const std::int64_t size = element_count(shape);
    return size == 1 || (size == count && size == element_count(std::span(shape).subspan(first, end - first)));
  }

  /// Such an operand with exactly one element for each channel.
  Value list(const Builder& build, Value operand) const {
    if (!operand.known()) return build(ops::Broadcast, {build.reshape(operand, {-1}), build.integers({count})});
    const Tensor flat = operand.known().reshaped({element_count(operand.known().shape())});
    return build.constant(compute(ops::Broadcast, {flat, Tensor::copy_of(i64, {1}, &count)}));
  }
};

ChannelAxes channels_of(const Node& product) {
  const std::int64_t rank = product.output().rank();
  const std::int64_t axis = product.inputs[1].rank() == 2 ? rank - 1 : 1;
  return {rank, axis, axis + 1, product.output().shape()[axis].value()};
}

/// A constant at once, if both are.
Value combined(const Builder& build, const Op& op, Value a, Value b) {
  return a.known() && b.known() ? build.constant(compute(op, {a.known(), b.known()})) : build(op, {a, b});
}

/// `weights` has an axis of groups.
bool suits_integers(const Node& convolution, const Shape& weights, Value weights_zero) {
  const auto is_short = [](std::int64_t length) { return length <= max_reach; };
  for (const std::string_view name : {"strides", "pads_begin", "pads_end"}) {
    if (!std::ranges::all_of(convolution.attributes.integers(name), is_short)) return false;
  }
  const Ints& dilations = convolution.attributes.integers("dilations");
  for (std::size_t axis = 0; axis < dilations.size(); ++axis) {
    if (dilations[axis] > 1 && !is_short((weights[axis + 3] - 1) * dilations[axis])) return false;
  }
  if (!is_depthwise(weights)) return weights[0] == 1 || weights[1] * weights[2] >= min_group_weights;
  // The depthwise kernel takes the zero point as further weights, which must hold its negative.
  return !contains(to_reals(weights_zero.known()), CodeRange(weights_zero.type()).lowest);
}

Value as_unsigned(const Builder& build, Value codes) {
  if (codes.type() == u8) return codes;
  const Value one = build.scalar(f32, 1);
  return build(ops::Quantize, {build(ops::Dequantize, {codes, one, build.scalar(i8, -128)}), one, build.scalar(u8, 0)});
}

Proposal integer_product(const Node& root, const Context&) {
  const Node* x = made_by(root.inputs[0], ops::Dequantize);
  const Node* weights = stored_weights(root.inputs[1]);
  if (x == nullptr || weights == nullptr || root.output().type() != f32) return {};
  if (!is_eight_bits(x->inputs[0].type()) || x->inputs[0].known() || x->inputs[2].rank() != 0) return {};
  Shape shape = weights->inputs[0].known().shape();
  const bool is_matrix = root.is(ops::MatMul);
  if (element_count(shape) == 0 || (is_matrix && shape.size() != 2)) return {};
  const std::int64_t first = is_matrix && !root.attributes.flag("transpose_b") ? 1 : 0;
  const std::int64_t axes = root.is(ops::GroupConvolution) ? 2 : 1;
  const ChannelAxes outputs{std::ssize(shape), first, first + axes,
                            element_count(std::span(shape).subspan(first, axes))};
  if (!outputs.holds(weights->inputs[1]) || !outputs.holds(weights->inputs[2])) return {};
  if (element_count(shape) / outputs.count > max_terms) return {};
  if (root.is(ops::Convolution)) shape.insert(shape.begin(), 1);
  if (!is_matrix && !suits_integers(root, shape, weights->inputs[2])) return {};
  const bool scales_by_channel = is_depthwise(shape) && ChannelAxes{4, 1, 2, outputs.count}.holds(x->inputs[1]) &&
                                 x->inputs[0].rank() == 4 && x->inputs[0].shape()[1] == outputs.count;
  if (x->inputs[1].rank() != 0 && !scales_by_channel) return {};

  return Patch{.build = [=, &root](const PatchBuilder& build) {
    const Value x_scales = x->inputs[1].rank() == 0 ? x->inputs[1] : outputs.list(build, x->inputs[1]);
    Value codes = as_unsigned(build, x->inputs[0]);
    Attributes attributes = root.attributes;
    if (is_matrix && attributes.flag("transpose_a")) {
      codes = transposed(build, codes, matrix_transposition(codes.rank()));
      attributes.set("transpose_a", false);
    }
    return build(ops::IntegerProduct,
                 {codes, build.as(*weights->inputs[0].node).constant(weights->inputs[0].known().reshaped(shape)),
                  as_unsigned(build, x->inputs[2]), outputs.list(build, weights->inputs[2]),
                  combined(build, ops::Multiply, outputs.list(build, weights->inputs[1]), x_scales),
                  build.constant(Tensor::zeros(f32, {outputs.count}))},
                 attributes);
  }};
}

/// The IntegerProduct that makes the value, if that is f32.
const Node* real_product(Value value) { return value.type() == f32 ? made_by(value, ops::IntegerProduct) : nullptr; }

/// The product's inputs, such that its result is multiplied or divided by an operand that its channels hold.
std::vector<Value> rescaled_inputs(const Builder& build, const Node& product, const Op& op, Value operand) {
  std::vector<Value> inputs = product.inputs;
  const Value list = channels_of(product).list(build, operand);
  inputs[scales_input] =
      is_all(inputs[scales_input], 1) && &op == &ops::Multiply ? list : combined(build, op, inputs[scales_input], list);
  if (!is_all(inputs[biases_input], 0)) inputs[biases_input] = combined(build, op, inputs[biases_input], list);
  return inputs;
}

Proposal fold_scale_or_bias(const Node& root, const Context&) {
  for (const std::size_t side : {0, 1}) {
    const Node* product = real_product(root.inputs[side]);
    const Value operand = root.inputs[1 - side];
    if (product == nullptr || !channels_of(*product).holds(operand)) continue;
    const auto folded = [=, &root](const PatchBuilder& build) {
      if (root.is(ops::Multiply)) return build.copy(*product, rescaled_inputs(build, *product, ops::Multiply, operand));
      std::vector<Value> inputs = product->inputs;
      inputs[biases_input] =
          combined(build, ops::Add, inputs[biases_input], channels_of(*product).list(build, operand));
      return build.copy(*product, inputs);
    };
    return Patch{{product}, folded, product};
  }
  return {};
}

/// What a Quantize makes of the Relu or Clamp before it, if any. Empty unless all channels get the same codes.
std::optional<Requantization> code_bounds(const Node& quantize, const Node* clamp) {
  const bool is_relu = clamp != nullptr && clamp->is(ops::Relu);
  const double low = clamp == nullptr ? -infinity : is_relu ? 0 : clamp->attributes.real("min");
  const double high = clamp == nullptr || is_relu ? infinity : clamp->attributes.real("max");
  const auto zero_point = static_cast<float>(*scalar_of(quantize.inputs[2]));
  std::optional<Requantization> result;
  for (const float scale : quantize.inputs[1].known().data<float>()) {
    if (!std::isnormal(scale) || scale < 0) return {};
    const auto code = [&](double bound) {
      return static_cast<int>(std::clamp(std::nearbyint(static_cast<float>(bound) / scale) + zero_point, 0.F, 255.F));
    };
    if (result && (result->low != code(low) || result->high != code(high))) return {};
    result = {static_cast<int>(zero_point), code(low), code(high)};
  }
  return result;
}

/// Folds `own + residual`, in which the residual may be null, and its Quantize into the product that makes `own`:
/// directly, or by way of codes.
Proposal fold_rescaling(Value own, const Node* residual, double scale, Requantization codes, Nodes absorbed) {
  const Node* product = real_product(own);
  codes.rescales = true;
  codes.own_scale = static_cast<float>(1 / scale);
  if (const Node* dequantize = made_by(own, ops::Dequantize); dequantize != nullptr && has_one_step(*dequantize)) {
    product = made_by(dequantize->inputs[0], ops::IntegerProduct);
    if (product == nullptr) return {};
    const Requantization first = Requantization::of(product->attributes).value();
    if (first.rescales || scalar_of(dequantize->inputs[2]) != first.zero_point) return {};
    codes.rounds_first = true;
    codes.first_low = static_cast<float>(first.low - first.zero_point);
    codes.first_high = static_cast<float>(first.high - first.zero_point);
    codes.own_scale = static_cast<float>(*scalar_of(dequantize->inputs[1]) / scale);
    absorbed.push_back(dequantize);
  }
  if (product == nullptr) return {};
  absorbed.push_back(product);
  std::vector<Value> inputs = product->inputs;
  if (residual != nullptr) {
    const ChannelAxes channels = channels_of(*product);
    const PartialShape& shape = residual->output().shape();
    if (!compatible(shape, own.shape()) || shape[channels.first] != channels.count) return {};
    if (is_depthwise(inputs[1].known().shape())) return {};
    codes.residual_scale = static_cast<float>(*scalar_of(residual->inputs[1]) / scale);
    codes.shift = -codes.residual_scale * static_cast<float>(*scalar_of(residual->inputs[2]));
    inputs.push_back(residual->inputs[0]);
  }
  Attributes attributes = product->attributes;
  codes.write_to(attributes);
  return Patch{absorbed, [=](const PatchBuilder& build) { return build(ops::IntegerProduct, inputs, attributes); },
               product};
}

Proposal fold_quantize(const Node& root, const Context& context) {
  const Value scale = root.inputs[1];
  if (root.output().type() != u8 || scale.type() != f32 || !scale.known() || !scalar_of(root.inputs[2])) return {};
  const Node* clamp = is_one_of(*root.inputs[0].node, {&ops::Relu, &ops::Clamp}) ? root.inputs[0].node : nullptr;
  const Value source = (clamp != nullptr ? clamp : &root)->inputs[0];
  const std::optional<Requantization> codes = code_bounds(root, clamp);
  if (!codes) return {};
  Nodes absorbed = clamp != nullptr ? Nodes{clamp} : Nodes{};

  if (const Node* product = real_product(source)) {
    if (!channels_of(*product).holds(scale)) return {};
    absorbed.push_back(product);
    const auto folded = [=](const PatchBuilder& build) {
      Attributes attributes = product->attributes;
      codes->write_to(attributes);
      return build(ops::IntegerProduct, rescaled_inputs(build, *product, ops::Divide, scale), attributes);
    };
    return Patch{absorbed, folded, product};
  }
  if (scale.rank() != 0) return {};
  const Node* add = made_by(source, ops::Add);
  if (add == nullptr) return fold_rescaling(source, nullptr, *scalar_of(scale), *codes, absorbed);
  absorbed.push_back(add);
  for (const std::size_t side : {0, 1}) {
    const Value own = add->inputs[side];
    const Node* residual = made_by(add->inputs[1 - side], ops::Dequantize);
    if (residual == nullptr || !has_one_step(*residual) || context.uses(own) > 1) continue;
    if (own.node->is(ops::Dequantize) && context.uses(own.node->inputs[0]) > 1) continue;
    if (Proposal patch = fold_rescaling(own, residual, *scalar_of(scale), *codes, absorbed)) return patch;
  }
  return {};
}

}  // namespace

Rules integer_product_rules() {
  using namespace ops;
  return {{{&MatMul, &Convolution, &GroupConvolution}, integer_product},
          {{&Multiply, &Add}, fold_scale_or_bias},
          {{&Quantize}, fold_quantize}};
}

}  // namespace tercet::passes

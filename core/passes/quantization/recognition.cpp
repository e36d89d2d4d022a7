#include <cmath>

#include "core/passes/graph_copy.hpp"
#include "core/passes/matching.hpp"
#include "core/passes/quantization/quantization.hpp"

namespace tercet::passes {
namespace {

/// How far from a whole number a zero point may be, in steps, and still count as one.
constexpr double max_zero_point_error = 1e-3;

/// The value before any Converts to floats, which keep codes of 8 bits as they are.
Value before_converts(Value value) {
  while (value.node->is(ops::Convert) && is_float(value.type())) value = value.node->inputs[0];
  return value;
}

/// The elements of a constant, even of a large one that is stored in another type. Else null.
Tensor constant_of(Value value) {
  if (value.known() || !value.node->is(ops::Convert)) return value.known();
  const Tensor& stored = value.node->inputs[0].known();
  return stored ? stored.converted(value.type()) : Tensor();
}

/// Null unless all are, or are close to, codes of that type.
Tensor as_codes(const Tensor& numbers, ElementType type) {
  const CodeRange range(type);
  const Tensor rounded = numbers.converted(f64).clone();
  for (double& number : rounded.data<double>()) {
    const double code = std::round(number);
    if (!(std::abs(code - number) <= max_zero_point_error) || code < range.lowest || code > range.highest) return {};
    number = code;
  }
  return rounded.converted(type);
}

/// A range of a FakeQuantize, as a scale and a zero point.
struct Steps {
  Tensor scale;
  Tensor zero_point;
};

/// Empty unless the limits are constants, and put zero on one of the codes from `first_code` on.
std::optional<Steps> steps_of(const Node& fake, std::size_t low_place, ElementType codes, double first_code) {
  const Tensor low = constant_of(fake.inputs[low_place]);
  const Tensor high = constant_of(fake.inputs[low_place + 1]);
  if (!low || !high) return {};
  const Tensor scale = compute(ops::Subtract, {high.converted(f64), low.converted(f64)});
  for (double& width : scale.data<double>()) {
    width /= static_cast<double>(fake.attributes.integer("levels") - 1);
    if (!std::isnormal(static_cast<float>(width)) || width < 0) return {};
  }
  const Tensor zeros = compute(ops::Divide, {low.converted(f64), scale});
  for (double& zero : zeros.data<double>()) zero = first_code - zero;
  const Tensor zero_point = as_codes(zeros, codes);
  return zero_point ? std::optional(Steps{scale.converted(f32), zero_point}) : std::nullopt;
}

/// By value: whether it is the weights of a product or a table of embeddings, or becomes that by moving elements.
std::vector<bool> find_weights(const Graph& graph) {
  std::vector<bool> is_weights(graph.value_count());
  for (std::size_t index = graph.nodes().size(); index-- > 0;) {
    const Node& node = *graph.nodes()[index];
    if (node.is(ops::MatMul) || is_one_of(node, convolution_ops())) is_weights[node.inputs[1].id()] = true;
    const bool hands_on = is_view(node) || is_one_of(node, {&ops::Transpose, &ops::Convert});
    if (is_one_of(node, {&ops::MatMul, &ops::Gather}) || (hands_on && is_weights[node.output().id()])) {
      is_weights[node.inputs[0].id()] = true;
    }
  }
  return is_weights;
}

struct Pieces {
  Value input, scale, zero_point;
};

/// The operands of (Convert(codes) - zero point) * scale. The zero point may be null.
std::optional<Pieces> dequantize_pieces(const Node& node) {
  if (!node.is(ops::Multiply) || !is_float(node.output().type())) return {};
  for (const std::size_t side : {0, 1}) {
    const Value centred = node.inputs[side];
    const Node* subtract = made_by(centred, ops::Subtract);
    const Value codes = before_converts(subtract != nullptr ? subtract->inputs[0] : centred);
    const Value scale = node.inputs[1 - side];
    if (!is_eight_bits(codes.type()) || (!constant_of(scale) && element_count(scale.shape()) != 1)) continue;
    return Pieces{codes, scale, subtract != nullptr ? subtract->inputs[1] : Value()};
  }
  return {};
}

/// The operands of Convert(Clamp(Round(x / scale) + Convert(zero point))).
std::optional<Pieces> quantize_pieces(const Node& convert) {
  const ElementType type = convert.output().type();
  const Node* clamp = made_by(convert.inputs[0], ops::Clamp);
  const Node* add = clamp != nullptr ? made_by(clamp->inputs[0], ops::Add) : nullptr;
  const Node* round = add != nullptr ? made_by(add->inputs[0], ops::Round) : nullptr;
  const Node* divide = round != nullptr ? made_by(round->inputs[0], ops::Divide) : nullptr;
  if (divide == nullptr || !is_eight_bits(type) || convert.inputs[0].type() != f32) return {};
  const CodeRange range(type);
  const Value zero_point = before_converts(add->inputs[1]);
  const bool saturates =
      clamp->attributes.real("min") == range.lowest && clamp->attributes.real("max") == range.highest;
  if (!saturates || round->attributes.text("mode") != "half_to_even" || zero_point.type() != type) return {};
  return Pieces{divide->inputs[0], divide->inputs[1], zero_point};
}

class Recognizer {
 public:
  explicit Recognizer(const Graph& source) : source_(source), copy_(source), is_weights_(find_weights(source)) {}

  /// Pixels that are converted and scaled do not make a graph quantised.
  bool is_quantized() const {
    return std::ranges::any_of(source_.nodes(), [&](const Node* node) {
      const std::optional<Pieces> pieces = is_weights_[node->output().id()] ? dequantize_pieces(*node) : std::nullopt;
      return is_quantization(*node) || (pieces && pieces->input.known());
    });
  }

  Graph run() {
    for (const Node* node : source_.nodes()) {
      const Builder build(copy_.graph(), node->layers);
      Value result = node->is(ops::FakeQuantize) ? read_fake_quantize(build, *node)
                     : node->is(ops::Convert)    ? read_quantize(build, *node)
                                                 : read_dequantize(build, *node);
      if (!result) {
        copy_.copy(*node);
        continue;
      }
      if (is_quantized_weights(result) && !is_weights_[node->output().id()]) result = folded(build, *result.node);
      copy_.bind(node->output(), result);
    }
    return copy_.finish();
  }

 private:
  static Value folded(const Builder& build, const Node& dequantize) {
    std::vector<Tensor> inputs(dequantize.inputs.size());
    std::ranges::transform(dequantize.inputs, inputs.begin(), constant_of);
    if (!inputs[1] || !inputs[2]) return dequantize.output();
    return build.constant(evaluate(dequantize, inputs).front());
  }

  Value read_dequantize(const Builder& build, const Node& node) {
    if (node.is(ops::Dequantize)) return build(ops::Dequantize, copy_.inputs_of(node));
    const std::optional<Pieces> pieces = dequantize_pieces(node);
    if (!pieces) return {};
    const ElementType type = pieces->input.type();
    Value zero_point;
    if (!pieces->zero_point) {
      zero_point = build.scalar(type, 0);
    } else if (const Value stored = before_converts(pieces->zero_point); stored.type() == type) {
      zero_point = copy_.image(stored);
    } else {
      const Tensor numbers = constant_of(pieces->zero_point);
      const Tensor codes = numbers ? as_codes(numbers, type) : Tensor();
      if (!codes) return {};
      zero_point = build.constant(codes);
    }
    return build(ops::Dequantize, {copy_.image(pieces->input), copy_.image(pieces->scale), zero_point});
  }

  /// A Convert of plain arithmetic, or of a FakeQuantize whose outputs are all the codes of that type.
  Value read_quantize(const Builder& build, const Node& convert) {
    if (const std::optional<Pieces> pieces = quantize_pieces(convert)) {
      return build(ops::Quantize,
                   {copy_.image(pieces->input), copy_.image(pieces->scale), copy_.image(pieces->zero_point)});
    }
    const ElementType type = convert.output().type();
    const Node* fake = made_by(convert.inputs[0], ops::FakeQuantize);
    if (fake == nullptr || !is_eight_bits(type) || fake->attributes.integer("levels") != 256) return {};
    const CodeRange range(type);
    if (scalar_of(fake->inputs[3]) != range.lowest || scalar_of(fake->inputs[4]) != range.highest) return {};
    const std::optional<Steps> steps = steps_of(*fake, 1, type, range.lowest);
    if (!steps || fake->output().type() != f32) return {};
    const Value scale = build.constant(steps->scale);
    const Value zero_point = build.constant(steps->zero_point);
    const Node* divide = made_by(fake->inputs[0], ops::Divide);
    if (divide == nullptr || !is_all(scale, 1)) {
      return build(ops::Quantize, {copy_.image(fake->inputs[0]), scale, zero_point});
    }
    return build(ops::Quantize, {copy_.image(divide->inputs[0]), copy_.image(divide->inputs[1]), zero_point});
  }

  /// Weights are often given 255 levels, and then get the codes -127 to 127.
  Value read_fake_quantize(const Builder& build, const Node& fake) {
    const std::int64_t levels = fake.attributes.integer("levels");
    const Tensor weights = constant_of(fake.inputs[0]);
    if (fake.output().type() != f32 || (weights ? levels > 256 : levels != 256)) return {};
    const ElementType type = weights ? i8 : u8;
    const std::int64_t first_code = weights ? -(levels / 2) : 0;
    const std::optional<Steps> output = steps_of(fake, 3, type, static_cast<double>(first_code));
    const std::optional<Steps> input = steps_of(fake, 1, type, static_cast<double>(first_code));
    if (!input || !output) return {};
    Value codes;
    if (weights) {
      const auto number = [&](std::int64_t code) { return Tensor::copy_of(i64, {}, &code).converted(f32); };
      const std::vector<Tensor> inputs{weights, constant_of(fake.inputs[1]), constant_of(fake.inputs[2]),
                                       number(first_code), number(first_code + levels - 1)};
      codes = build.constant(evaluate(fake, inputs).front().converted(type));
    } else {
      codes = build(ops::Quantize,
                    {copy_.image(fake.inputs[0]), build.constant(input->scale), build.constant(input->zero_point)});
    }
    return build(ops::Dequantize, {codes, build.constant(output->scale), build.constant(output->zero_point)});
  }

  const Graph& source_;
  GraphCopy copy_;
  std::vector<bool> is_weights_;
};

}  // namespace

std::optional<Graph> recognize_quantization(const Graph& graph) {
  Recognizer recognizer(graph);
  return recognizer.is_quantized() ? std::optional(recognizer.run()) : std::nullopt;
}

}  // namespace tercet::passes

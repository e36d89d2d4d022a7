// Dense layers, activations, merges, and layers that change a shape.
#include <algorithm>

#include "model_optimizer/keras/layer.hpp"
#include "tercet/plugin/einsum.hpp"

namespace tercet::keras {
namespace {

Values identity(const Call& call) { return {call.input()}; }

/// What does something only in training still gives floats.
Values as_real(const Call& call) {
  if (call.is_training()) fail("it is called with training=True, so its results are random");
  return {call.real_input()};
}

Values dense(const Call& call) {
  const Value x = call.real_input();
  const std::int64_t units = call["units"].integer();
  // After a Flatten of unknown sizes, only the kernel knows the number of features.
  const auto kernel = call.layer.weights.find("kernel");
  const bool is_open = x.rank() > 0 && !x.shape().back().known() && kernel != call.layer.weights.end() &&
                       kernel->second.shape().size() == 2;
  Value y = call.build(ops::MatMul,
                       {x, call.weight("kernel", {is_open ? kernel->second.shape()[0] : known_size(x, -1), units}, x)});
  if (call["use_bias"].flag(true)) y = call.build.add(y, call.weight("bias", {units}, x));
  return {call.activated(call.build, y)};
}

Values einsum_dense(const Call& call) {
  const Value x = call.real_input();
  const std::string equation = call["equation"].text();
  const std::size_t comma = equation.find(',');
  const std::size_t arrow = equation.find("->");
  if (comma >= arrow || arrow == equation.npos) fail("'{}' is no equation of an input and a kernel", equation);
  const std::string of_input = equation.substr(0, comma);
  const std::string of_output = equation.substr(arrow + 2);
  const Config shape = call["output_shape"];
  PartialShape output = shape.is_list() ? shape.shape() : PartialShape{shape.integer()};
  if (of_output.find('.') == of_output.npos) output.insert(output.begin(), Dim());
  // Letters behind an ellipsis count from the end.
  const auto axis_of = [](const std::string& term, char letter) {
    const auto place = static_cast<std::int64_t>(term.find(letter));
    return term.starts_with('.') ? place - std::ssize(term) : place;
  };
  Shape kernel;
  for (const char letter : equation.substr(comma + 1, arrow - comma - 1)) {
    const bool is_given = of_input.find(letter) != of_input.npos;
    kernel.push_back(is_given ? known_size(x, axis_of(of_input, letter))
                              : output[normalize_axis(axis_of(of_output, letter), std::ssize(output))].value());
  }
  Value y = einsum(call.build, equation, {x, call.weight("kernel", kernel, x)});
  if (const std::string biased = call["bias_axes"].text(""); !biased.empty()) {
    Shape bias;
    for (const char letter : of_output.substr(std::min(of_output.find_first_of(biased), of_output.size()))) {
      if (letter != '.')
        bias.push_back(biased.find(letter) != biased.npos ? known_size(y, axis_of(of_output, letter)) : 1);
    }
    const Ints elided = of_output.ends_with('.') ? axis_range(std::ssize(of_output) - 3 - y.rank(), 0) : Ints{};
    y = call.build.add(y, call.build.unsqueeze(call.weight("bias", bias, x), elided));
  }
  return {call.activated(call.build, y)};
}

Values embedding(const Call& call) {
  const Value indices = is_integer(call.input().type()) ? call.input() : call.build.convert(call.input(), i32);
  const Shape shape{call["input_dim"].integer(), call["output_dim"].integer()};
  return {call.build.gather(call.weight("embeddings", shape, indices), indices, 0)};
}

Values masking(const Call& call) {
  return {call.build.select(call.build.unsqueeze(compute_mask(call), {-1}), call.real_input(), 0.0)};
}

Values activation(const Call& call) { return {call.activated(call.build, call.real_input())}; }

Values relu(const Call& call) {
  const LayerBuilder& build = call.build;
  const Value x = call.real_input();
  const double slope = call["negative_slope"].real(0);
  const double threshold = call["threshold"].value_or(call["theta"]).real(0);
  const Value y = threshold == 0 ? tercet::leaky_relu(build, x, slope)
                                 : build.select(build.apply(ops::Greater, x, threshold), x,
                                                build.multiply(build.subtract(x, threshold), slope));
  return {call["max_value"] ? build.apply(ops::Minimum, y, call["max_value"].real()) : y};
}

Values leaky_relu(const Call& call) {
  return {tercet::leaky_relu(call.build, call.real_input(), call["negative_slope"].value_or(call["alpha"]).real(0.3))};
}

Values elu(const Call& call) { return {call.build(ops::Elu, {call.real_input()}, {{"alpha", call["alpha"].real(1)}})}; }

Values parametric_relu(const Call& call) {
  const Value x = call.real_input();
  const Ints shared = normalize_axes(call["shared_axes"].integers(), x.rank());
  Shape shape;
  for (const std::int64_t axis : axis_range(1, x.rank()))
    shape.push_back(std::ranges::count(shared, axis) > 0 ? 1 : known_size(x, axis));
  return {call.build(ops::PRelu, {x, call.build.unsqueeze(call.weight("alpha", shape, x), {0})})};
}

Values softmax(const Call& call) {
  const LayerBuilder& build = call.build;
  const Value mask = call.mask();
  const Value x = mask ? build.select(mask, call.real_input(), -1e9) : call.real_input();
  const Ints axes = call["axis"] ? call["axis"].integers() : Ints{-1};
  Value y = build(ops::Softmax, {x}, {{"axis", axes.empty() ? -1 : axes[0]}});
  if (axes.size() > 1) {
    y = build(ops::Exp, {build.subtract(x, build.reduce(ops::ReduceMax, x, axes, true))});
    y = build.divide(y, build.reduce(ops::ReduceSum, y, axes, true));
  }
  return {mask && call.version == 3 ? build.select(mask, y, 0.0) : y};
}

/// Keras 3 leaves an input out of a product or an extreme where it is masked.
template <const Op& op>
Values merge(const Call& call) {
  const LayerBuilder& build = call.build;
  const std::int64_t rank =
      std::ranges::max(call.inputs.empty() ? Values{call.input()} : call.inputs, {}, &Value::rank).rank();
  const bool heeds_masks = call.version == 3 && &op != &ops::Add && &op != &ops::Subtract;
  const bool is_real = std::ranges::any_of(call.inputs, [](Value x) { return is_float(x.type()); });
  Value result, result_mask;
  for (std::size_t index = 0; index < call.inputs.size(); ++index) {
    // An input of lower rank gains axes behind its batch.
    Value x = build.unsqueeze(is_real ? call.real_input(index) : call.input(index),
                              axis_range(1, 1 + rank - call.input(index).rank()));
    const Value mask =
        heeds_masks && call.mask("mask", index) ? build.unsqueeze(call.mask("mask", index), {-1}) : Value{};
    if (mask && (&op == &ops::Multiply || result))
      x = build.select(mask, x, &op == &ops::Multiply ? Term(1.0) : result);
    if (result_mask && &op != &ops::Multiply) result = build.select(result_mask, result, x);
    result_mask = !result ? mask : mask && result_mask ? build(ops::LogicalOr, {result_mask, mask}) : Value{};
    result = result ? build(op, {result, x}) : x;
  }
  return {result_mask && &op == &ops::Multiply ? build.select(result_mask, result, 0.0) : result};
}

Values average(const Call& call) {
  return {call.build.divide(call.build.convert(merge<ops::Add>(call)[0], call.real_input().type()),
                            static_cast<double>(call.inputs.size()))};
}

Values concatenate(const Call& call) {
  Values parts = call.inputs;
  const bool is_real = std::ranges::any_of(parts, [](Value x) { return is_float(x.type()); });
  for (std::size_t index = 0; index < parts.size() && is_real; ++index) parts[index] = call.real_input(index);
  return {call.build.concat(parts, call["axis"].integer(-1))};
}

/// Sums over one axis of each sample. The other axes of the first input come before those of the second.
Values dot(const Call& call) {
  const LayerBuilder& build = call.build;
  const Ints axes = call["axes"].integers(2);
  if (axes.size() != 2) fail("it needs one axis for each of two inputs");
  Values inputs{call.real_input(0), call.real_input(1)};
  std::string equation, result = "a";
  for (const std::size_t side : {0, 1}) {
    const std::int64_t summed = normalize_axis(axes[side], inputs[side].rank());
    if (call["normalize"].flag())
      inputs[side] = tensorflow::call(build, "L2Normalize", {inputs[side], build.integer(summed)});
    equation += side == 0 ? "a" : ",a";
    for (const std::int64_t axis : axis_range(1, inputs[side].rank())) {
      equation += axis == summed ? 'z' : static_cast<char>((side == 0 ? 'a' : 'A') + axis);
      if (axis != summed) result += equation.back();
    }
  }
  const Value y = einsum(build, equation + "->" + result, inputs);
  return {y.rank() == 1 ? build.unsqueeze(y, {1}) : y};
}

Values scaled_residual(const Call& call) {
  return {call.build.add(call.real_input(0), call.build.scale(call.real_input(1), call["scale"].real()))};
}

Values layer_scale(const Call& call) {
  return {call.build.multiply(call.real_input(),
                              call.weight("gamma", {call["projection_dim"].integer()}, call.real_input()))};
}

Values flatten(const Call& call) {
  const Value x = call.input();
  const bool moves_channels = call.channels() == Channels::first && x.rank() > 2;
  return {call.build.flatten(moves_channels ? from_channels_first(call.build, x, Channels::last) : x, 1)};
}

Values reshape(const Call& call) {
  Ints target = call["target_shape"].integers();
  target.insert(target.begin(), 0);
  return {call.build.reshape(call.input(), target)};
}

Values permute(const Call& call) {
  Ints order = call["dims"].integers();
  order.insert(order.begin(), 0);
  return {call.build.transpose(call.input(), order)};
}

Values repeat_vector(const Call& call) {
  return {call.build(ops::Tile,
                     {call.build.unsqueeze(call.input(), {1}), call.build.integers({1, call["n"].integer(), 1})})};
}

using enum Masking;

// CustomScaleLayer, LayerScale and StochasticDepth come with Keras's applications.
constexpr LayerEntry entries[] = {
    {"Activation", activation, keeps},
    {"Add", merge<ops::Add>, merges},
    {"Average", average, merges},
    {"Concatenate", concatenate, concatenates},
    {"CustomScaleLayer", scaled_residual},
    {"Dense", dense, keeps, "kernel bias?use_bias"},
    {"Dot", dot},
    {"Dropout AlphaDropout GaussianDropout GaussianNoise SpatialDropout1D SpatialDropout2D SpatialDropout3D", as_real,
     keeps},
    {"ELU", elu, keeps},
    {"EinsumDense", einsum_dense, drops, "kernel bias?bias_axes"},
    {"Embedding", embedding, embeds, "embeddings"},
    {"Flatten", flatten},
    {"Identity ActivityRegularization", identity, keeps},
    {"LayerScale", layer_scale, drops, "gamma"},
    {"LeakyReLU", leaky_relu, keeps},
    {"Masking", masking, compares},
    {"Maximum", merge<ops::Maximum>, merges},
    {"Minimum", merge<ops::Minimum>, merges},
    {"Multiply", merge<ops::Multiply>, merges},
    {"PReLU", parametric_relu, keeps, "alpha"},
    {"Permute", permute},
    {"RandomBrightness RandomContrast RandomFlip RandomHeight RandomHue RandomRotation RandomSaturation RandomShear "
     "RandomTranslation RandomWidth RandomZoom StochasticDepth",
     as_real},
    {"ReLU ThresholdedReLU", relu, keeps},
    {"RepeatVector", repeat_vector},
    {"Reshape", reshape},
    {"Softmax", softmax, keeps},
    {"Subtract", merge<ops::Subtract>, merges},
    {"TensorFlowOpLayer", translate_node_layer},
};

}  // namespace

std::span<const LayerEntry> basic_layers() { return entries; }

/// Keras 2 masks a step that any input masks, and Keras 3 one that all do.
Value compute_mask(const Call& call) {
  const LayerBuilder& build = call.build;
  const Masking kind = call.layer.entry != nullptr ? call.layer.entry->masking : compares;
  if (kind == embeds) return build.apply(ops::NotEqual, call.input(), 0.0);
  if (kind == compares) {
    return build.reduce(ops::ReduceLogicalOr, build.apply(ops::NotEqual, call.real_input(), call["mask_value"].real(0)),
                        {-1}, false);
  }
  const bool joins_steps =
      kind == concatenates && normalize_axis(call["axis"].integer(-1), call.input().rank()) != call.input().rank() - 1;
  Values masks;
  for (std::size_t index = 0; index < call.inputs.size(); ++index) {
    const Value x = call.input(index);
    if (call.masks[index]) {
      masks.push_back(call.masks[index]);
    } else if (kind == concatenates) {
      masks.push_back(build.filled(build.sizes(x, axis_range(0, x.rank() - 1)), boolean, 1));
    }
  }
  if (joins_steps) return build.concat(masks, normalize_axis(call["axis"].integer(), call.input().rank()));
  Value result = masks.at(0);
  for (const Value mask : std::span(masks).subspan(1))
    result = build(call.version == 2 ? ops::LogicalAnd : ops::LogicalOr, {result, mask});
  return result;
}

}  // namespace tercet::keras

// Activations, normalisations and other layers that work element by element or along an axis.
#include <cmath>

#include "model_optimizer/caffe/layer.hpp"
#include "tercet/plugin/composites.hpp"

namespace tercet::caffe {
namespace {

Values plain(Layer& layer, const Op& op) { return {layer.build(op, {layer.input()})}; }

Value line(const Layer& layer, const Settings& group) {
  const Value scaled = layer.build.scale(layer.input(), group.real("scale", 1));
  return group.real("shift", 0) == 0 ? scaled : layer.build.add(scaled, group.real("shift"));
}

/// A base of -1 stands for e.
double log_of_base(const Settings& group) {
  const double base = group.real("base", -1);
  if (base != -1 && !(base > 0)) fail("base is {}, but must be positive or -1", base);
  return base == -1 ? 1 : std::log(base);
}

Values relu(Layer& layer) {
  return {leaky_relu(layer.build, layer.input(), layer.settings.group("relu_param").real("negative_slope", 0))};
}

Values prelu(Layer& layer) {
  const Value x = layer.input();
  const Value slopes =
      layer.offsets({layer.settings.group("prelu_param").flag("channel_shared") ? 1 : known_size(x, 1)});
  return {layer.build(ops::PRelu, {x, layer.build.per_channel(slopes, x.rank())})};
}

Values elu(Layer& layer) {
  return {layer.build(ops::Elu, {layer.input()}, {{"alpha", layer.settings.group("elu_param").real("alpha", 1)}})};
}

Values clip(Layer& layer) {
  const Settings& group = layer.settings.group("clip_param");
  return {clamp_between(layer.build, layer.input(), group.real("min"), group.real("max"))};
}

Values swish(Layer& layer) {
  const double beta = layer.settings.group("swish_param").real("beta", 1);
  return {layer.build.multiply(layer.input(), layer.build(ops::Sigmoid, {layer.build.scale(layer.input(), beta)}))};
}

Values threshold(Layer& layer) {
  const double least = layer.settings.group("threshold_param").real("threshold", 0);
  return {layer.build.convert(layer.build.apply(ops::Greater, layer.input(), least), f32)};
}

Values power(Layer& layer) {
  const Settings& group = layer.settings.group("power_param");
  const Value base = line(layer, group);
  return {group.real("power", 1) == 1 ? base : layer.build.apply(ops::Power, base, group.real("power"))};
}

Values exponential(Layer& layer) {
  const Settings& group = layer.settings.group("exp_param");
  return {layer.build(ops::Exp, {layer.build.scale(line(layer, group), log_of_base(group))})};
}

Values logarithm(Layer& layer) {
  const Settings& group = layer.settings.group("log_param");
  return {layer.build.scale(layer.build(ops::Log, {line(layer, group)}), 1 / log_of_base(group))};
}

/// Faster R-CNN's fork can scale at test time, in place of during training.
Values dropout(Layer& layer) {
  const Settings& group = layer.settings.group("dropout_param");
  const double ratio = group.real("dropout_ratio", 0.5);
  return {layer.build.scale(layer.input(), group.flag("scale_train", true) ? 1 : 1 - ratio)};
}

Values softmax(Layer& layer) {
  return {layer.build(ops::Softmax, {layer.input()},
                      {{"axis", layer.axis(layer.settings.group("softmax_param"), "axis", 1)}})};
}

Values elementwise(Layer& layer) {
  const Settings& group = layer.settings.group("eltwise_param");
  const std::size_t operation = group.has("operation") ? group.choice("operation", {"PROD", "SUM", "MAX"}) : 1;
  const Op& op = operation == 0 ? ops::Multiply : operation == 1 ? ops::Add : ops::Maximum;
  const Reals factors = group.reals("coeff", Reals(layer.inputs.size(), 1));
  if (factors.size() != layer.inputs.size())
    fail("it has {} bottoms and {} coeff", layer.inputs.size(), factors.size());
  const auto term = [&](std::size_t index) {
    return layer.build.scale(layer.input(index), operation == 1 ? factors[index] : 1);
  };
  layer.input(1);
  Value result = term(0);
  for (std::size_t index = 1; index < factors.size(); ++index) result = layer.build.apply(op, result, term(index));
  return {result};
}

/// The sizes of the input from `axis` on that a learned scale or bias has.
Shape learned_shape(const Layer& layer, const Settings& group) {
  const std::int64_t axis = layer.axis(group, "axis", 1);
  const std::int64_t axes = group.integer("num_axes", 1);
  Shape shape;
  for (const std::int64_t index :
       axis_range(axis, axes < 0 ? layer.input().rank() : std::min(axis + axes, axis + 17))) {
    shape.push_back(known_size(layer.input(), index));
  }
  return shape;
}

/// Lines up the first axis of `operand` with the layer's axis.
Value aligned(const Layer& layer, const Settings& group, Value operand) {
  const std::int64_t after = layer.input().rank() - layer.axis(group, "axis", 1) - operand.rank();
  if (after < 0) fail("an operand {} does not fit {}", to_string(operand.shape()), to_string(layer.input().shape()));
  return layer.build.unsqueeze(operand, axis_range(operand.rank(), operand.rank() + after));
}

Values scale(Layer& layer) {
  const Settings& group = layer.settings.group("scale_param");
  group.texts("num_axes");
  const Value factors = layer.inputs.size() > 1 ? layer.input(1) : layer.factors(learned_shape(layer, group));
  const Value product = layer.build.multiply(layer.input(), aligned(layer, group, factors));
  if (!group.flag("bias_term")) return {product};
  return {layer.build.add(product, aligned(layer, group, layer.offsets(to_shape(factors.shape()))))};
}

Values bias(Layer& layer) {
  const Settings& group = layer.settings.group("bias_param");
  group.texts("num_axes");
  const Value offsets = layer.inputs.size() > 1 ? layer.input(1) : layer.offsets(learned_shape(layer, group));
  return {layer.build.add(layer.input(), aligned(layer, group, offsets))};
}

/// The blobs are sums of means and of variances, and their weight. NVIDIA's fork has true means, and may go on with a
/// scale and a bias.
Values batch_normalization(Layer& layer) {
  const LayerBuilder& build = layer.build;
  const Settings& group = layer.settings.group("batch_norm_param");
  const Value x = layer.input();
  const Shape shape{known_size(x, 1)};
  Value mean = layer.offsets(shape);
  Value variance = layer.factors(shape);
  const double weight = to_reals(layer.factors({1}).known()).front();
  const bool has_scale = group.flag("scale_bias") || group.has("scale_filler") || group.has("bias_filler");
  if (!has_scale) {
    mean = build.scale(mean, weight == 0 ? 0 : 1 / weight);
    variance = build.scale(variance, weight == 0 ? 0 : 1 / weight);
  }
  const Value factors = has_scale ? layer.factors(shape) : build.filled(build.integers(shape), f32, 1);
  const Value offsets = has_scale ? layer.offsets(shape) : build.filled(build.integers(shape), f32, 0);
  const double epsilon = group.real("eps", 1e-5);
  if (group.flag("use_global_stats", true) || has_scale) {
    return {batch_norm(build, x, factors, offsets, mean, variance, epsilon)};
  }
  Ints axes = axis_range(1, x.rank());
  axes.front() = 0;
  return {standardize(build, x, axes, epsilon)};
}

/// SegNet's, ready for inference, has a scale and a bias. PSPNet's goes on with a mean and a variance.
Values fork_normalization(Layer& layer) {
  const LayerBuilder& build = layer.build;
  const Settings& group = layer.settings.group("bn_param");
  const Value x = layer.input();
  const Shape shape{known_size(x, 1)};
  const Value factors = layer.factors(shape);
  const Value offsets = layer.offsets(shape);
  if (group.choice("bn_mode", {"LEARN", "INFERENCE"}) == 1) {
    return {add_bias(build, build.multiply(x, build.per_channel(factors, x.rank())), offsets)};
  }
  const Value mean = layer.offsets(shape);
  return {batch_norm(build, x, factors, offsets, mean, layer.factors(shape), group.real("eps", 1e-5))};
}

Values mean_variance(Layer& layer) {
  const Settings& group = layer.settings.group("mvn_param");
  const Ints axes = axis_range(group.flag("across_channels") ? 1 : 2, layer.input().rank());
  return {layer.build(ops::MVN, {layer.input(), layer.build.integers(axes)},
                      {{"normalize_variance", group.flag("normalize_variance", true)},
                       {"eps", group.real("eps", 1e-9)},
                       {"eps_mode", "outside_sqrt"}})};
}

Values normalize(Layer& layer) {
  const LayerBuilder& build = layer.build;
  const Settings& group = layer.settings.group("norm_param");
  const Value x = layer.input();
  const Ints axes = group.flag("across_spatial", true) ? axis_range(1, x.rank()) : Ints{1};
  const Value unit = normalize_l2(build, x, build.integers(axes), group.real("eps", 1e-10), EpsilonMode::add);
  // The face recognition forks have the layer with no parameters and no scale.
  if (layer.blobs.empty() && !layer.settings.has("norm_param")) return {unit};
  const Value factors = layer.factors({group.flag("channel_shared", true) ? 1 : known_size(x, 1)});
  return {build.multiply(unit, build.per_channel(factors, x.rank()))};
}

Values reduction(Layer& layer) {
  const LayerBuilder& build = layer.build;
  const Settings& group = layer.settings.group("reduction_param");
  const std::size_t operation = group.choice("operation", {"SUM", "SUM", "ASUM", "SUMSQ", "MEAN"});
  const Value x = operation == 3 ? build.multiply(layer.input(), layer.input()) : layer.input();
  const Op& op = operation == 2 ? ops::ReduceL1 : operation == 4 ? ops::ReduceMean : ops::ReduceSum;
  return {build.scale(build.reduce(op, x, axis_range(layer.axis(group, "axis", 0), x.rank()), false),
                      group.real("coeff", 1))};
}

Values arg_max(Layer& layer) {
  const LayerBuilder& build = layer.build;
  const Settings& group = layer.settings.group("argmax_param");
  const bool has_axis = group.has("axis");
  const std::int64_t axis = has_axis ? layer.axis(group, "axis", 0) : 2;
  const Value x = has_axis ? layer.input() : build.reshape(layer.input(), {0, 1, -1});
  // Among equal values Caffe puts the last first.
  const Values best = top_elements(build, build.reverse(x, axis), build.integer(group.count("top_k", 1)), axis);
  const Value places = build.convert(build.subtract(build.subtract(build.size(x, axis), 1.0), best[1]), f32);
  if (has_axis) return {group.flag("out_max_val") ? best[0] : places};
  const Value lists = group.flag("out_max_val") ? build.concat({places, best[0]}, 1) : places;
  return {build.unsqueeze(lists, axis_range(3, layer.input().rank()))};
}

constexpr LayerType types[] = {
    {"absval", [](Layer& layer) { return plain(layer, ops::Abs); }},
    {"argmax", arg_max},
    {"axpy",
     [](Layer& layer) {
       const Value x = layer.input(1);
       const Value factors = layer.build.unsqueeze(layer.input(0), axis_range(layer.input(0).rank(), x.rank()));
       return Values{layer.build.add(layer.build.multiply(x, factors), layer.input(2))};
     }},
    {"batchnorm", batch_normalization},
    {"bias", bias},
    {"bn", fork_normalization},
    {"bnll", [](Layer& layer) { return plain(layer, ops::SoftPlus); }},
    {"clip", clip},
    {"dropout", dropout},
    {"eltwise", elementwise},
    {"elu", elu},
    {"exp", exponential},
    {"log", logarithm},
    {"mish", [](Layer& layer) { return plain(layer, ops::Mish); }},
    {"mvn", mean_variance},
    {"normalize", normalize},
    {"power", power},
    {"prelu", prelu},
    {"reduction", reduction},
    {"relu", relu},
    {"relu6", [](Layer& layer) { return Values{clamp_between(layer.build, layer.input(), 0, 6)}; }},
    {"scale", scale},
    {"sigmoid", [](Layer& layer) { return plain(layer, ops::Sigmoid); }},
    {"softmax softmaxloss softmaxwithloss", softmax},
    {"swish", swish},
    {"tanh", [](Layer& layer) { return plain(layer, ops::Tanh); }},
    {"threshold", threshold}};

}  // namespace

std::span<const LayerType> arithmetic_layers() { return types; }

}  // namespace tercet::caffe

#include <algorithm>
#include <cmath>

#include "model_optimizer/common/name_tables.hpp"
#include "model_optimizer/darknet/layer.hpp"
#include "tercet/plugin/composites.hpp"
#include "tercet/plugin/reorganize.hpp"

namespace tercet::darknet {
namespace {

Ints strides_of(const Settings& settings) {
  const std::int64_t stride = settings.count("stride", 1);
  return {settings.count("stride_y", stride), settings.count("stride_x", stride)};
}

Value mirrored(const LayerBuilder& build, const Tensor& weights, bool is_transposed) {
  const Shape& shape = weights.shape();
  if (!is_transposed) return build.constant(weights);
  const Value matrix = build.constant(weights.reshaped({std::ssize(weights.data<float>()) / shape[0], shape[0]}));
  return build.reshape(build.transpose(matrix, {1, 0}), shape);
}

struct Normalization {
  /// Takes nothing unless `is_used`.
  Normalization(const Layer& layer, std::int64_t channels, bool is_used) {
    if (!is_used) return;
    const LayerBuilder& build = layer.build;
    const Value scales = build.constant(layer.weights.factors({channels}));
    mean = build.constant(layer.weights.offsets({channels}));
    // Darknet adds its epsilon to the deviation, not to the variance.
    factor =
        build.divide(scales, build.add(build(ops::Sqrt, {build.constant(layer.weights.factors({channels}))}), 1e-6));
  }

  Value apply(const LayerBuilder& build, Value x, Value bias) const {
    if (!factor) return add_bias(build, x, bias);
    const Value shift = build.subtract(bias ? Term(bias) : 0.0, build.multiply(mean, factor));
    return add_bias(build, build.multiply(x, build.per_channel(factor, x.rank())), shift);
  }

  Value mean, factor;
};

/// Each weight becomes the mean size of its filter's weights, with its own sign. Zero counts as negative.
Tensor binarized(const Tensor& weights) {
  Tensor result = weights.clone();
  const std::size_t length = result.size() / result.shape()[0];
  for (std::size_t start = 0; start < result.size(); start += length) {
    const std::span<float> filter = result.data<float>().subspan(start, length);
    float sum = 0;
    for (const float weight : filter) sum += std::abs(weight);
    for (float& weight : filter) weight = (weight > 0 ? sum : -sum) / length;
  }
  return result;
}

/// With antialiasing, a layer has a stride of 1, and a blur after it takes the section's.
Value blurred(const Layer& layer, Value x) {
  const std::int64_t kind = layer.settings.integer("antialiasing", 0);
  if (kind == 0) return x;
  const LayerBuilder& build = layer.build;
  const Value line = real_list(build, kind == 2 ? Reals{0.5, 0.5} : Reals{0.25, 0.5, 0.25});
  const Value square = build.unsqueeze(build.multiply(build.unsqueeze(line, {1}), line), {0, 1});
  const std::int64_t channels = known_size(x, 1);
  const Ints pads(2, kind == 2 ? 0 : 1);
  return convolve(build, x, build(ops::Tile, {square, build.integers({channels, 1, 1, 1})}), channels,
                  {{"strides", strides_of(layer.settings)}, {"pads_begin", pads}, {"pads_end", pads}});
}

Ints own_strides(const Settings& settings) {
  return settings.integer("antialiasing", 0) == 0 ? strides_of(settings) : Ints{1, 1};
}

Value convolution(const Layer& layer) {
  const auto& [build, settings, inputs, weights] = layer;
  Value x = layer.picture();
  const std::int64_t filters = settings.count("filters", 1);
  const std::int64_t size = settings.count("size", 1);
  const std::int64_t groups = settings.count("groups", 1);
  const std::int64_t dilation = settings.count("dilation", 1);
  const Ints pads(2, (settings.integer("pad", 0) != 0 ? size / 2 : settings.integer("padding", 0)) * dilation);
  const bool is_xnor = settings.flag("xnor");
  if (is_xnor) x = build.select(build.apply(ops::Greater, x, 0.0), build.scalar(f32, 1), -1.0);

  const Value bias = build.constant(weights.offsets({filters}));
  const Normalization norm(layer, filters, settings.integer("batch_normalize", 0) != 0 || settings.flag("cbn"));
  const Shape shape{filters, channels_per_group(x, groups), size, size};
  Tensor kernel = weights.kernel(shape, element_count(shape) / filters, x);
  const bool is_binary = is_xnor || settings.flag("binary");
  if (is_binary && settings.flag("flipped")) fail("binary weights that are flipped are not supported");
  if (is_binary) kernel = binarized(kernel);
  const Value sums = convolve(
      build, x, mirrored(build, kernel, settings.flag("flipped")), groups,
      {{"strides", own_strides(settings)}, {"dilations", Ints(2, dilation)}, {"pads_begin", pads}, {"pads_end", pads}});
  return blurred(layer, layer.activate(norm.apply(build, sums, bias), "logistic"));
}

Value connected(const Layer& layer) {
  const auto& [build, settings, inputs, weights] = layer;
  const std::int64_t units = settings.count("output", 1);
  const std::int64_t length = known_volume(inputs[0], 1);
  const Value bias = build.constant(weights.offsets({units}));
  const Value kernel = mirrored(build, weights.kernel({units, length}, length, inputs[0]), weights.is_transposed());
  const Normalization norm(layer, units, settings.integer("batch_normalize", 0) != 0);
  return layer.activate(norm.apply(build, fully_connected(build, build.flatten(inputs[0], 1), kernel, {}), bias),
                        "logistic");
}

Value local(const Layer& layer) {
  const auto& [build, settings, inputs, weights] = layer;
  const Value x = layer.picture();
  const std::int64_t size = settings.count("size", 1);
  if (settings.flag("pad") && size != 3) fail("pad with a size other than 3 is not supported");
  const LocalWindow window{{size, size}, strides_of(settings), Ints(2, settings.flag("pad") ? 1 : 0)};
  const std::int64_t places = element_count(window.output_size(x));
  const std::int64_t filters = settings.count("filters", 1);
  const std::int64_t length = known_size(x, 1) * size * size;
  const Value bias = build.constant(weights.offsets({filters, places}));
  const Value kernel = build.constant(weights.kernel({places, filters, length}, length, x));
  return layer.activate(window.apply(build, x, kernel, bias), "logistic");
}

Value batch_normalization(const Layer& layer) {
  const std::int64_t channels = known_size(layer.inputs[0], 1);
  const Value bias =
      layer.weights.has_norm_biases() ? layer.build.constant(layer.weights.offsets({channels})) : Value{};
  return Normalization(layer, channels, true).apply(layer.build, layer.inputs[0], bias);
}

Value pool(const Layer& layer, const Op& op) {
  const std::int64_t size = layer.settings.count("size", layer.settings.count("stride", 1));
  const std::int64_t padding = layer.settings.integer("padding", size - 1);
  return blurred(layer, layer.build(op, {layer.picture()},
                                    {{"kernel", Ints(2, size)},
                                     {"strides", own_strides(layer.settings)},
                                     {"pads_begin", Ints(2, padding / 2)},
                                     {"pads_end", Ints(2, padding - padding / 2)}}));
}

Value max_pool(const Layer& layer) {
  if (!layer.settings.flag("maxpool_depth")) return pool(layer, ops::MaxPool);
  const LayerBuilder& build = layer.build;
  const std::int64_t channels = layer.settings.count("out_channels", 1);
  const Value x = layer.picture();
  const Value layers = build.reshape(build.unsqueeze(x, {1}), {0, channels_per_group(x, channels), channels, 0, 0});
  return build.reduce(ops::ReduceMax, layers, {1}, false);
}

/// Another layer's result as it is added to `x`: a larger picture is sampled, and channels are cut or filled up.
Value fitted(const LayerBuilder& build, Value other, Value x) {
  const std::int64_t step =
      x.shape()[3].value_or(0) > 0 && other.shape()[3].known() ? known_size(other, 3) / known_size(x, 3) : 1;
  if (step < 1) fail("it adds a picture {} to a larger one, {}", to_string(other.shape()), to_string(x.shape()));
  if (!compatible(other.shape()[3], x.shape()[3]) || !compatible(other.shape()[2], x.shape()[2])) {
    const Value steps = build.integers({step, step});
    other = build(ops::Slice, {other, build.integers({0, 0}), build.multiply(build.sizes(x, {2, 3}), steps), steps,
                               build.integers({2, 3})});
  }
  const std::int64_t lacking = known_size(x, 1) - known_size(other, 1);
  return lacking < 0 ? build.slice(other, 1, 0, lacking) : pad_with(build, other, {0, 0, 0, 0}, {0, lacking, 0, 0}, 0);
}

/// [inputs, channels or 1, 1, 1], or null.
Value shortcut_weights(const Layer& layer) {
  const auto& [build, settings, inputs, weights] = layer;
  const std::size_t kind = settings.choice("weights_type", {"none", "per_channel", "per_feature", "per_layer"});
  if (kind == 0) return {};
  const Value given =
      build.constant(weights.factors({std::ssize(inputs), kind == 1 ? known_size(inputs[0], 1) : 1, 1, 1}));
  const std::size_t norm = settings.choice("weights_normalization", {"none", "softmax", "relu", "avg_relu"});
  if (norm == 0) return given;
  const Value shares = norm == 1
                           ? build(ops::Exp, {build.subtract(given, build.reduce(ops::ReduceMax, given, {0}, true))})
                           : build(ops::Relu, {given});
  return build.divide(shares, build.add(build.reduce(ops::ReduceSum, shares, {0}, true), 1e-4));
}

Value shortcut(const Layer& layer) {
  const auto& [build, settings, inputs, weights] = layer;
  const Value shares = shortcut_weights(layer);
  const bool is_scaled = settings.real("alpha", 1) != 1;
  Value sum;
  for (std::int64_t index = 0; index < std::ssize(inputs); ++index) {
    if (is_scaled && !compatible(inputs[index].shape(), inputs[0].shape())) fail("alpha needs inputs of one shape");
    Value term = build.scale(fitted(build, layer.picture(index), layer.picture()),
                             settings.real(index == 0 ? "alpha" : "beta", 1));
    if (shares) term = build.multiply(term, build.slice(shares, 0, index, index + 1));
    sum = sum ? build.add(sum, term) : term;
  }
  return layer.activate(sum, "linear");
}

Value route(const Layer& layer) {
  const std::int64_t groups = layer.settings.count("groups", 1);
  const std::int64_t group = layer.settings.integer("group_id", 0);
  if (group < 0 || group >= groups) fail("group_id is {}, but there are {} groups", group, groups);
  std::vector<Value> parts = layer.inputs;
  for (Value& part : parts) {
    const std::int64_t channels = channels_per_group(part, groups);
    if (groups > 1) part = layer.build.slice(part, 1, group * channels, (group + 1) * channels);
  }
  return parts.size() == 1 ? parts.front() : layer.build.concat(parts, 1);
}

Value product(const Layer& layer) {
  if (layer.inputs.size() != 2) fail("from must name one layer");
  return layer.activate(layer.build.multiply(layer.picture(1), layer.picture()), "linear");
}

Value upsample(const Layer& layer) {
  const std::int64_t stride = layer.settings.count("stride", 2);
  return layer.build.scale(repeat_pixels(layer.build, layer.picture(), stride), layer.settings.real("scale", 1));
}

Value move_blocks(const Layer& layer) {
  return layer.build(layer.settings.flag("reverse") ? ops::DepthToSpace : ops::SpaceToDepth, {layer.picture()},
                     {{"block_size", layer.settings.count("stride", 1)}, {"mode", "blocks_first"}});
}

Value reorg(const Layer& layer) {
  if (layer.settings.flag("reverse")) return move_blocks(layer);
  return reorganize(layer.build, layer.picture(), layer.settings.count("stride", 1));
}

Value softmax(const Layer& layer) {
  const auto& [build, settings, inputs, weights] = layer;
  const Value groups = build.reshape(inputs[0], {0, settings.count("groups", 1), -1});
  return build.flatten(softmax_from(build, build.scale(groups, 1 / settings.real("temperature", 1)), 2), 1);
}

/// The middle of the picture, taken from [0, 1] to [-1, 1].
Value crop_middle(const Layer& layer) {
  const auto& [build, settings, inputs, weights] = layer;
  const Value x = layer.picture();
  const Value size = build.integers({settings.count("crop_height", 1), settings.count("crop_width", 1)});
  const Value part = crop(build, x, {2, 3}, build.divide(build.subtract(build.sizes(x, {2, 3}), size), 2.0), size);
  return settings.flag("noadjust") ? part : build.subtract(build.multiply(part, 2.0), 1.0);
}

Value unchanged(const Layer& layer) { return layer.inputs[0]; }

constexpr std::pair<std::string_view, Translate> sections[] = {
    {"activation", [](const Layer& layer) { return layer.activate(layer.inputs[0], "linear"); }},
    {"avgpool", [](const Layer& layer) { return pool_globally(layer.build, ops::ReduceMean, layer.picture()); }},
    {"batchnorm", batch_normalization},
    {"connected", connected},
    {"conv", convolution},
    {"cost", unchanged},
    {"crop", crop_middle},
    {"detection", detection},
    {"dropout", unchanged},
    {"empty", unchanged},
    {"gaussian_yolo", gaussian_yolo},
    {"l2norm",
     [](const Layer& layer) {
       return normalize_l2(layer.build, layer.inputs[0], layer.build.integers({1}), 0, EpsilonMode::add);
     }},
    {"local", local},
    {"local_avgpool", [](const Layer& layer) { return pool(layer, ops::AvgPool); }},
    {"logistic", [](const Layer& layer) { return layer.build(ops::Sigmoid, {layer.inputs[0]}); }},
    {"maxpool", max_pool},
    {"region", region},
    {"reorg", reorg},
    {"reorg3d", move_blocks},
    {"route", route},
    {"sam", product},
    {"scale_channels", product},
    {"shortcut", shortcut},
    {"softmax", softmax},
    {"upsample", upsample},
    {"yolo", yolo}};

}  // namespace

Translate find_section(std::string_view type) { return look_up(sections, type); }

}  // namespace tercet::darknet

// Layers with weights, activations, pools and resampling.
#include <algorithm>

#include "model_optimizer/mxnet/layer.hpp"
#include "tercet/plugin/composites.hpp"

namespace tercet::mxnet {
namespace {

Ints spatial_list(const Layer& layer, std::string_view key, std::int64_t fallback) {
  const std::int64_t axes = layer.input().rank() - 2;
  const Ints list = layer.settings.integers(key, Ints(std::max<std::int64_t>(axes, 0), fallback));
  if (std::ssize(list) != axes) {
    fail("{} is {}, but the input has shape {}", key, to_string(list), to_string(layer.input().shape()));
  }
  if (!layer.settings.text("layout", "NC").starts_with("NC")) fail("only layouts with channels first are supported");
  return list;
}

Attributes window_of(const Layer& layer) {
  const Ints pads = spatial_list(layer, "pad", 0);
  return {{"strides", spatial_list(layer, "stride", 1)}, {"pads_begin", pads}, {"pads_end", pads}};
}

/// The shape of weights, from their first two sizes.
Shape with_kernel(const Layer& layer, Shape shape) {
  for (const std::int64_t size : spatial_list(layer, "kernel", 0)) shape.push_back(size);
  return shape;
}

Values convolution(const Layer& layer) {
  const std::int64_t filters = layer.settings.count("num_filter");
  const std::int64_t groups = layer.settings.count("num_group", 1);
  const Shape shape = with_kernel(layer, {filters, channels_per_group(layer.input(), groups)});
  Attributes window = window_of(layer);
  window.set("dilations", spatial_list(layer, "dilate", 1));
  const Value sums =
      convolve(layer.build, layer.input(), layer.kernel(1, shape, element_count(shape) / filters), groups, window);
  return {add_bias(layer.build, sums, layer.settings.flag("no_bias") ? Value{} : layer.offsets(2, {filters}))};
}

Values deconvolution(const Layer& layer) {
  const Value x = layer.input();
  const std::int64_t filters = layer.settings.count("num_filter");
  const std::int64_t groups = layer.settings.count("num_group", 1);
  const Shape shape = with_kernel(layer, {known_size(x, 1), filters / groups});
  const Ints strides = spatial_list(layer, "stride", 1);
  const Ints dilations = spatial_list(layer, "dilate", 1);
  Ints pads = spatial_list(layer, "pad", 0);
  Ints extra = spatial_list(layer, "adj", 0);
  const Ints target = spatial_list(layer, "target_shape", 0);
  for (std::int64_t axis = 0; axis < std::ssize(target) && std::ranges::max(target) > 0; ++axis) {
    const Dim whole = Dim(known_size(x, axis + 2) - 1) * strides[axis] + Dim(shape[axis + 2] - 1) * dilations[axis] + 1;
    const std::int64_t excess = whole.value() - target[axis];
    if (excess < 0) fail("target_shape {} is too large", to_string(target));
    pads[axis] = (excess + 1) / 2;
    extra[axis] = excess % 2;
  }
  const Value weights =
      layer.kernel(1, shape, element_count(shape) / filters / std::max<std::int64_t>(element_count(strides), 1));
  const Value sums = convolve_transposed(layer.build, x, weights, groups,
                                         {{"strides", strides},
                                          {"dilations", dilations},
                                          {"pads_begin", pads},
                                          {"pads_end", pads},
                                          {"output_padding", extra}});
  return {add_bias(layer.build, sums, layer.settings.flag("no_bias", true) ? Value{} : layer.offsets(2, {filters}))};
}

Values dense(const Layer& layer) {
  const bool flattens = layer.settings.flag("flatten", true);
  const Value x = flattens ? layer.build.flatten(layer.input(), 1) : layer.input();
  const std::int64_t units = layer.settings.count("num_hidden");
  // Stored weights tell the length where the input's size is open.
  const Value stored = layer.inputs.size() > 1 ? layer.inputs[1] : Value{};
  const std::int64_t length = known_size(stored && x.rank() > 0 && !x.shape().back().known() ? stored : x, -1);
  const Value weights = layer.kernel(1, {units, length}, length);
  return {
      fully_connected(layer.build, x, weights, layer.settings.flag("no_bias") ? Value{} : layer.offsets(2, {units}))};
}

Values embedding(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  const std::int64_t rows = layer.settings.count("input_dim");
  const Value table = layer.kernel(1, {rows, layer.settings.count("output_dim")}, 1);
  const Value indices = build.clamp(build.convert(layer.input(), i64), 0.0, static_cast<double>(rows - 1));
  return {build.gather(is_float(table.type()) ? table : build.convert(table, f32), indices, 0)};
}

Values batch_normalization(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  const std::int64_t axis = layer.axis("axis", 1);
  const auto swapped = [&](Value x) { return swap_axes(build, x, 1, axis); };
  const Shape shape{known_size(layer.input(), axis)};
  const Value scale =
      layer.settings.flag("fix_gamma", true) ? build.filled(build.integers(shape), f32, 1) : layer.factors(1, shape);
  const Value bias = layer.offsets(2, shape);
  const Value mean = layer.offsets(3, shape);
  return {swapped(batch_norm(build, swapped(layer.input()), scale, bias, mean, layer.factors(4, shape),
                             layer.settings.real("eps", 1e-3)))};
}

/// Standardises over `axes`, with a scale and a bias along `axis`.
Values normalization(const Layer& layer, const Ints& axes, std::int64_t axis, double epsilon) {
  const LayerBuilder& build = layer.build;
  const Value x = layer.input();
  const Value unit = standardize(build, x, axes, layer.settings.real("eps", epsilon));
  const Shape shape{known_size(x, axis)};
  const Ints after = axis_range(1, x.rank() - axis);
  const Value scaled = build.multiply(unit, build.unsqueeze(layer.factors(1, shape), after));
  return {build.add(scaled, build.unsqueeze(layer.offsets(2, shape), after))};
}

Values unit_length(const Layer& layer) {
  const std::size_t mode = layer.settings.choice("mode", {"instance", "channel", "spatial"});
  const Ints axes = mode == 1 ? Ints{1} : axis_range(mode == 0 ? 1 : 2, layer.input().rank());
  return {normalize_l2(layer.build, layer.input(), layer.build.integers(axes), layer.settings.real("eps", 1e-10),
                       EpsilonMode::add)};
}

Values local_response(const Layer& layer) {
  const Settings& settings = layer.settings;
  return {local_response_norm(layer.build, layer.input(), settings.count("nsize"), settings.real("alpha", 1e-4),
                              settings.real("beta", 0.75), settings.real("knorm", 2))};
}

Values activation(const Layer& layer) {
  static constexpr const Op* kinds[] = {&ops::Relu,     &ops::Sigmoid,  &ops::Tanh,
                                        &ops::SoftPlus, &ops::SoftSign, &ops::Mish};
  const std::size_t kind =
      layer.settings.choice("act_type", {"relu", "sigmoid", "tanh", "softrelu", "softsign", "mish"});
  return {layer.build(*kinds[kind], {layer.input()})};
}

Values leaky_activation(const Layer& layer) {
  const auto& [build, settings, inputs, names, random] = layer;
  const Value x = layer.input();
  const double slope = settings.real("slope", 0.25);
  switch (settings.choice("act_type", {"leaky", "rrelu", "elu", "selu", "gelu", "prelu"})) {
    case 0: return {leaky_relu(build, x, slope)};
    case 1:
      return {leaky_relu(build, x, (settings.real("lower_bound", 0.125) + settings.real("upper_bound", 0.334)) / 2)};
    case 2: return {build(ops::Elu, {x}, {{"alpha", slope}})};
    case 3: return {standard_selu(build, x)};
    case 4: return {build(ops::Gelu, {x}, {{"approximation_mode", "erf"}})};
    default: break;
  }
  const bool is_shared = inputs.size() > 1 && inputs[1] && element_count(inputs[1].shape()) == 1;
  return {build(ops::PRelu, {x, is_shared ? build.as_scalar(inputs[1])
                                          : build.per_channel(layer.offsets(1, {known_size(x, 1)}), x.rank())})};
}

Values softmax(const Layer& layer, const Op& op) {
  if (layer.settings.flag("use_length")) fail("use_length is not supported");
  const Value x = layer.build.scale(layer.input(), 1 / layer.settings.real("temperature", 1));
  return {layer.build(op, {x}, {{"axis", layer.axis("axis", -1)}})};
}

Values softmax_output(const Layer& layer) {
  if (layer.settings.flag("multi_output") || layer.settings.text("mode", "") == "channel") {
    return {layer.build(ops::Softmax, {layer.input()}, {{"axis", 1}})};
  }
  return {softmax_from(layer.build, layer.input(), layer.settings.flag("preserve_shape") ? -1 : 1)};
}

Values pooling(const Layer& layer) {
  const auto& [build, settings, inputs, names, random] = layer;
  const std::size_t kind = settings.choice("pool_type", {"max", "avg", "sum"});
  if (settings.flag("global_pool")) {
    spatial_list(layer, "", 0);
    return {pool_globally(build,
                          kind == 0   ? ops::ReduceMax
                          : kind == 1 ? ops::ReduceMean
                                      : ops::ReduceSum,
                          layer.input())};
  }
  const Ints kernel = spatial_list(layer, "kernel", 0);
  Attributes window = window_of(layer);
  window.set("kernel", kernel);
  const bool rounds_up = settings.choice("pooling_convention", {"valid", "full"}) == 1;
  window.set("rounding_type", rounds_up ? "ceil" : "floor");
  if (kind == 0) return {build(ops::MaxPool, {layer.input()}, window)};
  if (kind == 2 && rounds_up) fail("a sum with the convention 'full' is not supported");
  window.set("exclude-pad", kind == 1 && !settings.flag("count_include_pad", true));
  return {build.scale(build(ops::AvgPool, {layer.input()}, window), kind == 2 ? element_count(kernel) * 1.0 : 1)};
}

/// Each result is a product with the matrix of the bins' shares, along one axis after the other.
Values adaptive_pooling(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  Ints size = layer.settings.integers("output_size", {1});
  size.resize(2, size.front());
  Value x = layer.input();
  if (size == Ints{1, 1}) return {pool_globally(build, ops::ReduceMean, x)};
  for (const int axis : {2, 3}) {
    const auto bins = static_cast<double>(size[axis - 2]);
    const Value length = build.size(x, axis);
    const Value starts = build.multiply(build.unsqueeze(build.count_to(build.integer(size[axis - 2])), {1}), length);
    const Value pixels = build.multiply(build.count_to(length), bins);
    const Value is_in = build.apply(ops::LogicalAnd, build.apply(ops::Greater, build.add(pixels, bins), starts),
                                    build.apply(ops::Less, pixels, build.add(starts, length)));
    const Value counts = build.convert(is_in, x.type());
    const Value shares = build.divide(counts, build.reduce(ops::ReduceSum, counts, {1}, true));
    x = axis == 2 ? build(ops::MatMul, {shares, x}) : fully_connected(build, x, shares, {});
  }
  return {x};
}

Values upsampling(const Layer& layer) {
  const auto& [build, settings, inputs, names, random] = layer;
  const std::int64_t scale = settings.count("scale");
  if (settings.choice("sample_type", {"nearest", "bilinear"}) == 1) {
    const std::int64_t side = 2 * scale - scale % 2;
    const std::int64_t channels = known_size(layer.input(), 1);
    const Ints pads(2, scale / 2);
    return {convolve_transposed(build, layer.input(), layer.kernel(1, {channels, 1, side, side}, 4), channels,
                                {{"strides", Ints(2, scale)}, {"pads_begin", pads}, {"pads_end", pads}})};
  }
  const bool adds = settings.choice("multi_input_mode", {"concat", "sum"}) == 1;
  Value result = repeat_pixels(build, layer.input(), scale);
  for (std::size_t index = 1; index < inputs.size(); ++index) {
    const Value next = repeat_pixels(build, layer.input(index),
                                     (Dim(known_size(result, 2)) / known_size(layer.input(index), 2)).value());
    result = adds ? build.add(result, next) : build.concat({result, next}, 1);
  }
  return {result};
}

Values bilinear_resize(const Layer& layer) {
  const auto& [build, settings, inputs, names, random] = layer;
  Value size = build.integers({settings.integer("height", 1), settings.integer("width", 1)});
  if (settings.choice("mode", {"size", "like"}) == 1) {
    size = build.sizes(layer.input(1), {2, 3});
  } else if (settings.has("scale_height") || settings.has("scale_width")) {
    const Value scales = real_list(build, {settings.real("scale_height"), settings.real("scale_width")});
    size = build.convert(build.multiply(build.convert(build.sizes(layer.input(), {2, 3}), f32), scales), i64);
  }
  return {resize_bilinear(build, layer.input(), size, settings.flag("align_corners", true))};
}

constexpr Operator operators[] = {
    {"Activation", activation},
    {"BatchNorm BatchNorm_v1 CuDNNBatchNorm _contrib_SyncBatchNorm", batch_normalization, 1},
    {"Convolution Convolution_v1", convolution, 1},
    {"Deconvolution", deconvolution, 1},
    {"Embedding", embedding, 1},
    {"FullyConnected", dense, 1},
    {"InstanceNorm",
     [](const Layer& layer) { return normalization(layer, axis_range(2, layer.input().rank()), 1, 1e-3); }, 1},
    {"L2Normalization", unit_length},
    {"LRN", local_response},
    {"LayerNorm",
     [](const Layer& layer) { return normalization(layer, {layer.axis("axis", -1)}, layer.axis("axis", -1), 1e-5); },
     1},
    {"LeakyReLU", leaky_activation, 1},
    {"Pooling Pooling_v1", pooling},
    {"RNN", recurrent, 1},
    {"SoftmaxOutput Softmax SoftmaxActivation", softmax_output, SIZE_MAX, 1},
    {"UpSampling", upsampling, 1},
    {"_contrib_AdaptiveAvgPooling2D", adaptive_pooling},
    {"_contrib_BilinearResize2D", bilinear_resize},
    {"log_softmax", [](const Layer& layer) { return softmax(layer, ops::LogSoftmax); }},
    {"softmax", [](const Layer& layer) { return softmax(layer, ops::Softmax); }}};

}  // namespace

std::span<const Operator> network_operators() { return operators; }

}  // namespace tercet::mxnet

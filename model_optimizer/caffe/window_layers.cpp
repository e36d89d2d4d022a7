// Convolutions, products, pools and resampling.
#include <algorithm>
#include <cmath>

#include "model_optimizer/caffe/layer.hpp"

namespace tercet::caffe {
namespace {

/// One number for each spatial axis: from `stem`_h and `stem`_w, or from `key`, where one number serves all.
Ints per_axis(const Settings& group, std::string_view key, const std::string& stem, std::int64_t axes,
              std::optional<std::int64_t> fallback) {
  Ints list = group.integers(key);
  if (group.has(stem + "_h") || group.has(stem + "_w")) {
    if (!list.empty() && list != Ints{fallback.value_or(0)}) fail("it has both {0} and {1}_h or {1}_w", key, stem);
    list = {group.integer(stem + "_h", fallback), group.integer(stem + "_w", fallback)};
  }
  if (list.size() <= 1) list.assign(axes, group.integer(key, fallback));
  if (std::ssize(list) != axes) fail("{} has {} entries, but the input has {} spatial axes", key, list.size(), axes);
  if (std::ranges::min(list) < fallback.value_or(1)) fail("{} is {}, which is too small", key, to_string(list));
  return list;
}

LocalWindow window_of(const Settings& group, Value x) {
  if (x.rank() < 3) fail("its input {} has no spatial axes", to_string(x.shape()));
  const std::int64_t axes = x.rank() - 2;
  return {per_axis(group, "kernel_size", "kernel", axes, {}), per_axis(group, "stride", "stride", axes, 1),
          per_axis(group, "pad", "pad", axes, 0)};
}

/// What Caffe's bilinear filler gives, on which a definition may rely for a layer that is never trained.
Value bilinear_kernel(const LayerBuilder& build, const Shape& shape) {
  if (shape.size() != 4 || shape[2] != shape[3]) fail("the bilinear filler needs a square kernel");
  const std::int64_t reach = ceil_div(shape[3], 2);
  const Value places = build.convert(build.count_to(build.integer(shape[3])), f32);
  const Value distances = build(ops::Abs, {build.subtract(places, static_cast<double>(shape[3] - 1) / 2)});
  const Value line = build.subtract(1.0, build.divide(distances, static_cast<double>(reach)));
  return build(ops::Broadcast, {build.multiply(build.unsqueeze(line, {1}), line), build.integers(shape)});
}

enum class Kind : std::uint8_t { plain, depthwise, transposed };

Values convolution(Layer& layer, Kind kind) {
  const Settings& group = layer.settings.group("convolution_param");
  const Value x = layer.input();
  if (layer.axis(group, "axis", 1) != 1) fail("an axis other than 1 is not supported");
  const auto [kernel, strides, pads] = window_of(group, x);
  const Attributes window{
      {"strides", strides},
      {"dilations", per_axis(group, group.has("hole") ? "hole" : "dilation", "hole", x.rank() - 2, 1)},
      {"pads_begin", pads},
      {"pads_end", pads}};
  const std::int64_t filters = group.count("num_output");
  const std::int64_t stated_groups = group.count("group", 1);
  const std::int64_t groups = kind == Kind::depthwise ? known_size(x, 1) : stated_groups;
  const std::int64_t depth = channels_per_group(x, groups);
  if (filters % groups != 0) fail("its {} outputs do not divide into {} groups", filters, groups);
  Shape shape = kind == Kind::transposed ? Shape{depth * groups, filters / groups} : Shape{filters, depth};
  shape.insert(shape.end(), kernel.begin(), kernel.end());

  const bool is_filled = layer.blobs.empty() && group.group("weight_filler").text("type", "") == "bilinear" &&
                         (!group.flag("bias_term", true) || !group.has("bias_filler"));
  const std::int64_t fan_in = element_count(shape) / filters / (kind == Kind::transposed ? element_count(strides) : 1);
  const Value weights = is_filled ? bilinear_kernel(layer.build, shape) : layer.kernel(shape, fan_in);
  const Value bias = is_filled ? Value{} : layer.bias(group, {filters});
  const auto apply = kind == Kind::transposed ? convolve_transposed : convolve;
  Values results;
  for (const Value input : layer.inputs) {
    results.push_back(add_bias(layer.build, apply(layer.build, input, weights, groups, window), bias));
  }
  return results;
}

Values local(Layer& layer) {
  const Settings& group = layer.settings.group("local_param");
  const Value x = layer.input();
  const LocalWindow window = window_of(group, x);
  const std::int64_t places = element_count(window.output_size(x));
  const std::int64_t filters = group.count("num_output");
  const std::int64_t length = known_size(x, 1) * element_count(window.kernel);
  const Value weights = layer.build.transpose(layer.kernel({filters, length, places}, length), {2, 0, 1});
  return {window.apply(layer.build, x, weights, layer.bias(group, {filters, places}))};
}

Values inner_product(Layer& layer) {
  const LayerBuilder& build = layer.build;
  const Settings& group = layer.settings.group("inner_product_param");
  const std::int64_t axis = layer.axis(group, "axis", 1);
  const std::int64_t units = group.count("num_output");
  const std::int64_t length = known_volume(layer.input(), axis);
  const Value weights = group.flag("transpose") ? build.transpose(layer.kernel({length, units}, length), {1, 0})
                                                : layer.kernel({units, length}, length);
  Ints rows(axis, 0);
  rows.push_back(length);
  return {fully_connected(build, build.reshape(layer.input(), rows), weights, layer.bias(group, {units}))};
}

Values embed(Layer& layer) {
  const LayerBuilder& build = layer.build;
  const Settings& group = layer.settings.group("embed_param");
  const std::int64_t units = group.count("num_output");
  const Value rows =
      build.gather(layer.kernel({group.count("input_dim"), units}, 1), build.convert(layer.input(), i64), 0);
  const Value bias = layer.bias(group, {units});
  return {bias ? build.add(rows, bias) : rows};
}

/// Caffe rounds sizes up. Only where there are pads does it drop a last window that would start past the input.
Values pool(const LayerBuilder& build, Value x, const LocalWindow& window, bool averages, bool rounds_up) {
  const bool is_padded = std::ranges::max(window.pads) > 0;
  Attributes attributes{{"kernel", window.kernel},
                        {"strides", window.strides},
                        {"pads_begin", window.pads},
                        {"pads_end", window.pads},
                        {"rounding_type", !rounds_up  ? "floor"
                                          : is_padded ? "ceil_torch"
                                                      : "ceil"}};
  if (averages) {
    attributes.set("exclude-pad", !is_padded);
    return {build(ops::AvgPool, {x}, attributes)};
  }
  attributes.set("axis", std::int64_t{2});
  const Node& node = build.node(ops::MaxPool, {x}, attributes);
  return {node.output(0), node.output(1)};
}

Values pooling(Layer& layer) {
  const Settings& group = layer.settings.group("pooling_param");
  const bool averages = group.choice("pool", {"MAX", "AVE"}) == 1;
  const bool rounds_down = group.choice("round_mode", {"CEIL", "FLOOR"}) == 1;
  const bool is_like_torch = group.flag("torch_pooling");
  const bool rounds_up = group.flag("ceil_mode", true) && !rounds_down && !is_like_torch;
  if (group.flag("global_pooling")) {
    for (const char* key : {"kernel_size", "stride", "stride_h", "stride_w", "pad", "pad_h", "pad_w"}) group.texts(key);
    return {pool_globally(layer.build, averages ? ops::ReduceMean : ops::ReduceMax, layer.input())};
  }
  Values results = pool(layer.build, layer.input(), window_of(group, layer.input()), averages, rounds_up);
  results.resize(std::min(results.size(), layer.top_count()));
  if (results.size() == 2) results[1] = layer.build.convert(results[1], f32);
  return results;
}

Values pyramid_pooling(Layer& layer) {
  const Settings& group = layer.settings.group("spp_param");
  const bool averages = group.choice("pool", {"MAX", "AVE"}) == 1;
  const std::int64_t levels = group.count("pyramid_height");
  if (levels > 16) fail("pyramid_height is past the limit of 16");
  Values parts;
  for (std::int64_t bins = 1; bins < std::int64_t{1} << levels; bins *= 2) {
    LocalWindow window;
    for (const int axis : {2, 3}) {
      const std::int64_t size = known_size(layer.input(), axis);
      window.kernel.push_back(ceil_div(size, bins));
      window.pads.push_back((round_up(size, bins) - size + 1) / 2);
    }
    window.strides = window.kernel;
    parts.push_back(pool(layer.build, layer.input(), window, averages, true).front());
  }
  if (levels == 1) return parts;
  for (Value& part : parts) part = layer.build.flatten(part, 1);
  return {layer.build.concat(parts, 1)};
}

Values local_response(Layer& layer) {
  const LayerBuilder& build = layer.build;
  const Settings& group = layer.settings.group("lrn_param");
  const std::int64_t size = group.count("local_size", 5);
  if (size % 2 == 0) fail("local_size must be odd");
  const double alpha = group.real("alpha", 1);
  const double beta = group.real("beta", 0.75);
  const double bias = group.real("k", 1);
  const Value x = layer.input();
  if (group.choice("norm_region", {"ACROSS_CHANNELS", "WITHIN_CHANNEL"}) == 0) {
    return {local_response_norm(build, x, size, alpha, beta, bias)};
  }
  // As Caffe builds it, which leaves out k.
  const Value means = pool(build, build.multiply(x, x), {{size, size}, {1, 1}, {size / 2, size / 2}}, true, false)[0];
  const Value logarithm = build(ops::Log, {build.add(build.multiply(means, alpha), 1.0)});
  return {build.multiply(x, build(ops::Exp, {build.multiply(logarithm, -beta)}))};
}

/// DeepLab's and PSPNet's. A factor divides or multiplies the gaps between pixels.
Values interpolation(Layer& layer) {
  const LayerBuilder& build = layer.build;
  const Settings& group = layer.settings.group("interp_param");
  const std::int64_t before = group.integer("pad_beg", 0);
  const std::int64_t after = group.integer("pad_end", 0);
  const Value x = pad_with(build, layer.input(), {0, 0, before, before}, {0, 0, after, after}, 0);
  const Value gaps = build.divide(build.subtract(build.sizes(x, {2, 3}), 1.0), group.count("shrink_factor", 1) * 1.0);
  Value size = build.add(build.multiply(gaps, group.count("zoom_factor", 1) * 1.0), 1.0);
  const Ints stated{group.integer("height", 0), group.integer("width", 0)};
  if (stated != Ints{0, 0}) size = build.integers(stated);
  if (layer.inputs.size() == 2) size = build.sizes(layer.input(1), {2, 3});
  return {resize_bilinear(build, x, size, true)};
}

/// With one bottom it is Darknet's. With two it is SegNet's, which puts each value where a pool found it.
Values upsample(Layer& layer) {
  const LayerBuilder& build = layer.build;
  const Settings& group = layer.settings.group("upsample_param");
  const Value x = layer.input();
  const std::int64_t scale = group.count(group.has("stride") ? "stride" : "scale", 2);
  if (layer.inputs.size() == 1) return {repeat_pixels(build, x, scale)};
  const Value scales = build.integers({group.count("scale_h", scale), group.count("scale_w", scale)});
  const Value trims = build.integers({group.flag("pad_out_h") ? 1 : 0, group.flag("pad_out_w") ? 1 : 0});
  const Value size = group.has("upsample_h") ? build.integers({group.count("upsample_h"), group.count("upsample_w")})
                                             : build.subtract(build.multiply(build.sizes(x, {2, 3}), scales), trims);
  const Value shape = build.concat({build.sizes(x, {0, 1}), size}, 0);
  const auto planes = [&](Value all) { return build.reshape(all, {0, 0, -1}); };
  const Value places = planes(build.convert(layer.input(1), i64));
  const Value zeros = planes(build.filled(shape, f32, 0));
  return {build.reshape_to(build(ops::ScatterElementsUpdate, {zeros, places, planes(x), build.integer(2)}), shape)};
}

constexpr LayerType types[] = {
    {"convolution", [](Layer& layer) { return convolution(layer, Kind::plain); }},
    {"convolutiondepthwise depthwiseconvolution", [](Layer& layer) { return convolution(layer, Kind::depthwise); }},
    {"deconvolution", [](Layer& layer) { return convolution(layer, Kind::transposed); }},

    {"embed", embed},
    {"innerproduct", inner_product},
    {"interp", interpolation},
    {"local locallyconnected", local},
    {"lrn", local_response},
    {"pooling", pooling},
    {"spp", pyramid_pooling},
    {"upsample", upsample}};

}  // namespace

std::span<const LayerType> window_layers() { return types; }

}  // namespace tercet::caffe

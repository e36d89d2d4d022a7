// Operators that move, make, reduce or multiply tensors.
#include <algorithm>
#include <utility>

#include "model_optimizer/mxnet/layer.hpp"
#include "model_optimizer/mxnet/params.hpp"
#include "tercet/plugin/composites.hpp"

namespace tercet::mxnet {
namespace {

/// In a target, 0 copies a size, -1 is inferred, -2 copies all that are left, -3 joins two, and -4 splits one into the
/// next two. With `reverse`, all is read from the last axis.
Values reshape(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  const Value x = layer.input();
  Ints codes = layer.settings.integers("shape");
  if (codes.empty()) fail("shape is missing");
  Ints axes = axis_range(0, x.rank());
  const bool is_reversed = layer.settings.flag("reverse");
  if (is_reversed) {
    std::ranges::reverse(codes);
    std::ranges::reverse(axes);
  }
  std::size_t used = 0;
  const auto next_size = [&] {
    if (used >= axes.size()) fail("its shape needs more axes than the input {} has", to_string(x.shape()));
    return build.sizes(x, {axes[used++]});
  };
  Values sizes;
  for (std::size_t place = 0; place < codes.size(); ++place) {
    if (codes[place] == -2) {
      while (used < axes.size()) sizes.push_back(next_size());
    } else if (codes[place] == -3) {
      const Value first = next_size();
      sizes.push_back(build.multiply(first, next_size()));
    } else if (codes[place] == -4 && place + 2 < codes.size()) {
      const Value whole = next_size();
      const std::int64_t a = codes[++place];
      const std::int64_t b = codes[++place];
      sizes.push_back(a == -1 ? build.divide(whole, b * 1.0) : build.integers({a}));
      sizes.push_back(b == -1 ? build.divide(whole, a * 1.0) : build.integers({b}));
    } else {
      sizes.push_back(codes[place] == 0 ? next_size() : build.integers({codes[place]}));
      used += codes[place] == 0 ? 0 : 1;
    }
  }
  if (is_reversed) std::ranges::reverse(sizes);
  return {build.reshape_to(x, build.concat(sizes, 0))};
}

/// MXNet has no rank 0: such a result is a list of one.
Values at_least_list(const Layer& layer, Value x) { return {x.rank() == 0 ? layer.build.unsqueeze(x, {0}) : x}; }

Values transpose(const Layer& layer) {
  const std::int64_t rank = layer.input().rank();
  return {
      layer.build.transpose(layer.input(), normalize_axes(layer.settings.integers("axes", reversed_axes(rank)), rank))};
}

Values squeeze(const Layer& layer) {
  Ints axes = layer.settings.integers("axis");
  if (axes.empty()) {
    for (std::int64_t axis = 0; axis < layer.input().rank(); ++axis) {
      if (known_size(layer.input(), axis) == 1) axes.push_back(axis);
    }
  }
  return at_least_list(layer, layer.build.squeeze(layer.input(), axes));
}

Values split(const Layer& layer) {
  const std::int64_t axis = layer.axis("axis", 1);
  Values parts = split_evenly(layer.build, layer.input(), axis, layer.settings.count("num_outputs"));
  if (layer.settings.flag("squeeze_axis")) {
    for (Value& part : parts) part = layer.build.squeeze(part, {axis});
  }
  return parts;
}

Values slice(const Layer& layer) {
  Value x = layer.input();
  const std::size_t count = layer.settings.items("begin").size();
  if (count > x.shape().size()) fail("it has bounds for {} axes, but its input has {}", count, x.rank());
  for (std::size_t axis = 0; axis < count; ++axis) {
    const auto bound = [&](std::string_view key, std::int64_t open) {
      const std::vector<std::string> items = layer.settings.items(key);
      return axis >= items.size() || items[axis] == "None" ? open : parse_integer(items[axis], key);
    };
    const std::int64_t step = bound("step", 1);
    x = stride_over(layer.build, x, axis, bound("begin", step > 0 ? 0 : -1),
                    bound("end", step > 0 ? INT64_MAX : INT64_MIN), step);
  }
  return {x};
}

Values slice_axis(const Layer& layer) {
  return {layer.build.slice(layer.input(), layer.axis("axis"), layer.settings.integer("begin", 0),
                            layer.settings.integer("end", INT64_MAX))};
}

Values slice_like(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  const Ints axes =
      normalize_axes(layer.settings.integers("axes", axis_range(0, layer.input().rank())), layer.input().rank());
  return {crop(build, layer.input(), axes, build.integers(Ints(axes.size(), 0)), build.sizes(layer.input(1), axes))};
}

Values crop_picture(const Layer& layer) {
  const auto& [build, settings, inputs, names, random] = layer;
  const Value size = inputs.size() > 1 ? build.sizes(inputs[1], {2, 3}) : build.integers(settings.integers("h_w"));
  const Value offsets = settings.flag("center_crop")
                            ? build.divide(build.subtract(build.sizes(layer.input(), {2, 3}), size), 2.0)
                            : build.integers(settings.integers("offset", {0, 0}));
  return {crop(build, layer.input(), {2, 3}, offsets, size)};
}

Values pad(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  const Value widths = build.integers(layer.settings.integers("pad_width"));
  return {build(
      ops::Pad,
      {layer.input(), stride_over(build, widths, 0, 0, INT64_MAX, 2), stride_over(build, widths, 0, 1, INT64_MAX, 2),
       build.scalar(layer.input().type(), layer.settings.real("constant_value", 0))},
      {{"pad_mode", layer.settings.text("mode")}})};
}

/// With no axis, an operator takes all elements as one list.
std::pair<Value, std::int64_t> along_axis(const Layer& layer) {
  if (layer.settings.has("axis")) return {layer.input(), layer.axis("axis")};
  return {layer.build.reshape(layer.input(), {-1}), 0};
}

Values repeat(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  const auto [x, axis] = along_axis(layer);
  Ints counts(x.rank(), 1);
  counts[axis] = layer.settings.count("repeats");
  const Value shape = build.multiply(build.shape_of(x), build.integers(counts));
  counts.insert(counts.begin() + axis, 1);
  return {build.reshape_to(build(ops::Tile, {build.unsqueeze(x, {axis + 1}), build.integers(counts)}), shape)};
}

Values broadcast(const Layer& layer, Value shape) { return {layer.build(ops::Broadcast, {layer.input(), shape})}; }

/// A size of 0 stands for one that follows from what the tensor meets, as broadcasting does for 1.
Value open_sizes(const Layer& layer) {
  Ints shape = layer.settings.integers("shape");
  std::ranges::replace(shape, 0, 1);
  return layer.build.integers(shape);
}

Values broadcast_axes(const Layer& layer) {
  const Ints axes = normalize_axes(layer.settings.integers("axis"), layer.input().rank());
  const Ints sizes = layer.settings.integers("size");
  if (axes.size() != sizes.size()) fail("axis and size differ in length");
  Ints shape(layer.input().rank(), 1);
  for (std::size_t index = 0; index < axes.size(); ++index) shape[axes[index]] = sizes[index];
  return broadcast(layer, layer.build.integers(shape));
}

Value shape_of_second(const Layer& layer) {
  for (const char* key : {"lhs_axes", "rhs_axes", "lhs_begin", "lhs_end", "rhs_begin", "rhs_end"}) {
    if (layer.settings.has(key)) fail("{} is not supported", key);
  }
  return layer.build.shape_of(layer.input(1));
}

ElementType stated_type(const Layer& layer) { return element_type(layer.settings.text("dtype", "float32")); }

Values filled(const Layer& layer, double value) {
  return {layer.build.filled(open_sizes(layer), stated_type(layer), value)};
}

Values filled_like(const Layer& layer, double value) {
  return {layer.build.filled(layer.build.shape_of(layer.input()), layer.input().type(), value)};
}

Values range(const Layer& layer) {
  const auto& [build, settings, inputs, names, random] = layer;
  if (settings.integer("repeat", 1) != 1 || settings.flag("infer_range"))
    fail("repeat and infer_range are not supported");
  const double start = settings.has("stop") ? settings.real("start", 0) : 0;
  const double stop = settings.real(settings.has("stop") ? "stop" : "start");
  const Value numbers = build(
      ops::Range, {build.scalar(f32, start), build.scalar(f32, stop), build.scalar(f32, settings.real("step", 1))},
      {{"output_type", f32}});
  return {build.convert(numbers, stated_type(layer))};
}

Values reduce(const Layer& layer, const Op& op) {
  const Ints all = axis_range(0, layer.input().rank());
  Ints axes = normalize_axes(layer.settings.integers("axis"), layer.input().rank());
  if (layer.settings.flag("exclude") || axes.empty()) {
    const Ints kept = std::exchange(axes, all);
    for (const std::int64_t axis : kept) std::erase(axes, axis);
  }
  return at_least_list(layer, layer.build.reduce(op, layer.input(), axes, layer.settings.flag("keepdims")));
}

Values extreme_position(const Layer& layer, std::string_view mode) {
  const auto [x, axis] = along_axis(layer);
  const Value places = layer.build.convert(layer.build.extreme_position(x, axis, mode), x.type());
  return at_least_list(layer, layer.settings.flag("keepdims") ? places : layer.build.squeeze(places, {axis}));
}

Values top_k(const Layer& layer) {
  const auto& [build, settings, inputs, names, random] = layer;
  const Values best = top_elements(build, layer.input(), build.integer(settings.count("k", 1)), layer.axis("axis", -1),
                                   settings.flag("is_ascend") ? "min" : "max");
  const Value places = build.convert(best[1], stated_type(layer));
  return settings.choice("ret_typ", {"indices", "value", "both"}) == 0 ? Values{places} : Values{best[0], places};
}

Values take(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  const std::int64_t axis = layer.axis("axis", 0);
  const Value size = build.size(layer.input(), axis);
  const Value given = build.convert(layer.input(1), i64);
  const std::size_t mode = layer.settings.choice("mode", {"clip", "wrap", "raise"});
  const Value indices = mode == 0   ? build.clamp(given, 0.0, build.subtract(size, 1.0))
                        : mode == 1 ? build.apply(ops::FloorMod, given, size)
                                    : given;
  return {build.gather(layer.input(), indices, axis)};
}

/// The first axis of the indices runs over the input's axes.
Values gather_nd(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  return {build(ops::GatherND, {layer.input(), move_axis(build, build.convert(layer.input(1), i64), 0, -1)})};
}

Values product(const Layer& layer) {
  return at_least_list(layer, layer.build(ops::MatMul, {layer.input(), layer.input(1)},
                                          {{"transpose_a", layer.settings.flag("transpose_a")},
                                           {"transpose_b", layer.settings.flag("transpose_b")}}));
}

Values dot(const Layer& layer) {
  if (layer.input(1).rank() > 2 || (layer.input().rank() > 2 && layer.settings.flag("transpose_a"))) {
    fail("a second operand, or a transposed first, of more than 2 axes is not supported");
  }
  return product(layer);
}

Values where(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  const Value condition = build.unsqueeze(layer.input(), axis_range(layer.input().rank(), layer.input(1).rank()));
  return {build.select(build.convert(condition, boolean), layer.input(1), layer.input(2))};
}

Values reverse(const Layer& layer) {
  Value x = layer.input();
  for (const std::int64_t axis : layer.settings.integers("axis")) x = layer.build.reverse(x, axis);
  return {x};
}

Values move_blocks(const Layer& layer, const Op& op) {
  return {
      layer.build(op, {layer.input()}, {{"block_size", layer.settings.count("block_size")}, {"mode", "blocks_first"}})};
}

Values dropout(const Layer& layer) {
  if (layer.settings.text("mode", "") == "always") fail("dropping at inference is random, and is not supported");
  return {layer.input()};
}

using L = const Layer&;
constexpr Operator operators[] = {
    {"Cast cast amp_cast", [](L layer) { return Values{layer.build.convert(layer.input(), stated_type(layer))}; }},
    {"Concat concat _rnn_param_concat",
     [](L layer) { return Values{layer.build.concat(layer.inputs, layer.axis("dim", 1))}; }},
    {"Crop", crop_picture},
    {"Dropout", dropout},
    {"Flatten flatten", [](L layer) { return Values{layer.build.flatten(layer.input(), 1)}; }},
    {"LogisticRegressionOutput", [](L layer) { return Values{layer.build(ops::Sigmoid, {layer.input()})}; }, SIZE_MAX,
     1},
    {"Pad pad", pad},
    {"Reshape reshape", reshape},
    {"SliceChannel split", split},
    {"SwapAxis swapaxes",
     [](L layer) {
       return Values{swap_axes(layer.build, layer.input(), layer.axis("dim1", 0), layer.axis("dim2", 0))};
     }},
    {"_arange", range},
    {"_copy identity BlockGrad stop_gradient MakeLoss make_loss LinearRegressionOutput MAERegressionOutput SVMOutput",
     [](L layer) { return Values{layer.input()}; }, SIZE_MAX, 1},
    {"_full", [](L layer) { return filled(layer, layer.settings.real("value")); }},
    {"_ones", [](L layer) { return filled(layer, 1); }},
    {"_zeros", [](L layer) { return filled(layer, 0); }},
    {"add_n ElementWiseSum", [](L layer) { return Values{fold(layer.build, ops::Add, layer.inputs)}; }},
    {"argmax", [](L layer) { return extreme_position(layer, "max"); }},
    {"argmin", [](L layer) { return extreme_position(layer, "min"); }},
    {"batch_dot", product},
    {"broadcast_axis broadcast_axes", broadcast_axes},
    {"broadcast_like", [](L layer) { return broadcast(layer, shape_of_second(layer)); }},
    {"broadcast_to", [](L layer) { return broadcast(layer, open_sizes(layer)); }},
    {"clip",
     [](L layer) {
       return Values{
           clamp_between(layer.build, layer.input(), layer.settings.real("a_min"), layer.settings.real("a_max"))};
     }},
    {"depth_to_space", [](L layer) { return move_blocks(layer, ops::DepthToSpace); }},
    {"dot", dot},
    {"expand_dims",
     [](L layer) { return Values{layer.build.unsqueeze(layer.input(), {layer.settings.integer("axis")})}; }},
    {"gather_nd", gather_nd},
    {"hard_sigmoid",
     [](L layer) {
       return Values{hard_sigmoid(layer.build, layer.input(), layer.settings.real("alpha", 0.2),
                                  layer.settings.real("beta", 0.5))};
     }},
    {"max", [](L layer) { return reduce(layer, ops::ReduceMax); }},
    {"mean", [](L layer) { return reduce(layer, ops::ReduceMean); }},
    {"min", [](L layer) { return reduce(layer, ops::ReduceMin); }},
    {"norm",
     [](L layer) { return reduce(layer, layer.settings.integer("ord", 2) == 1 ? ops::ReduceL1 : ops::ReduceL2); }},
    {"ones_like", [](L layer) { return filled_like(layer, 1); }},
    {"prod", [](L layer) { return reduce(layer, ops::ReduceProd); }},
    {"reciprocal", [](L layer) { return Values{layer.build.divide(1.0, layer.input())}; }},
    {"repeat", repeat},
    {"reshape_like", [](L layer) { return Values{layer.build.reshape_to(layer.input(), shape_of_second(layer))}; }},
    {"reverse flip", reverse},
    {"round",
     [](L layer) { return Values{layer.build(ops::Round, {layer.input()}, {{"mode", "half_away_from_zero"}})}; }},
    {"rsqrt", [](L layer) { return Values{layer.build.divide(1.0, layer.build(ops::Sqrt, {layer.input()}))}; }},
    {"shape_array", [](L layer) { return Values{layer.build.shape_of(layer.input())}; }},
    {"slice crop", slice},
    {"slice_axis", slice_axis},
    {"slice_like", slice_like},
    {"space_to_depth", [](L layer) { return move_blocks(layer, ops::SpaceToDepth); }},
    {"square", [](L layer) { return Values{layer.build.multiply(layer.input(), layer.input())}; }},
    {"squeeze", squeeze},
    {"stack",
     [](L layer) { return Values{stack_along(layer.build, layer.inputs, layer.settings.integer("axis", 0))}; }},
    {"sum sum_axis", [](L layer) { return reduce(layer, ops::ReduceSum); }},
    {"take", take},
    {"tile",
     [](L layer) {
       return Values{layer.build(ops::Tile, {layer.input(), layer.build.integers(layer.settings.integers("reps"))})};
     }},
    {"topk", top_k},
    {"transpose", transpose},
    {"where", where},
    {"zeros_like", [](L layer) { return filled_like(layer, 0); }}};

}  // namespace

std::span<const Operator> tensor_operators() { return operators; }

}  // namespace tercet::mxnet

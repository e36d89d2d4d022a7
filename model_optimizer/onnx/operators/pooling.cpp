#include <algorithm>

#include "model_optimizer/common/image_layers.hpp"
#include "model_optimizer/onnx/operators.hpp"
#include "model_optimizer/onnx/operators/window_geometry.hpp"

namespace tercet::onnx {
namespace {

struct Pool : WindowGeometry {
  explicit Pool(const Layer& layer)
      : WindowGeometry(layer, layer.input(0).rank() - 2),
        kernel(window_list(layer, "kernel_shape", std::ssize(strides), 1)),
        rounds_up(layer.flag("ceil_mode") && is_explicit()) {
    if (layer.integers("kernel_shape").empty()) fail("'kernel_shape' is empty");
  }

  Ints kernel;
  bool rounds_up;

  /// In ONNX's ceil mode, as in PyTorch's, no window starts in the padding at the end.
  Attributes with_kernel(Attributes window) const {
    window.set("kernel", kernel);
    window.set("rounding_type", rounds_up ? "ceil_torch" : "floor");
    return window;
  }
};

/// Indices into `x` whose spatial axes count from the first, as the fastest, to the last.
Value in_column_major(const LayerBuilder& build, Value indices, Value x) {
  Value within = build.integer(0);
  for (std::int64_t axis = x.rank() - 1; axis >= 2; --axis) {
    const Value size = build.size(x, axis);
    within = build.add(build.multiply(within, size), build.apply(ops::FloorMod, indices, size));
    indices = build.divide(indices, size);
  }
  return build.add(build.multiply(indices, build.volume(x, axis_range(2, x.rank()))), within);
}

Outputs max_pool(const Layer& layer) {
  const Pool pool(layer);
  Attributes attributes = pool.with_kernel(pool.attributes());
  attributes.set("index_element_type", i64);
  attributes.set("axis", std::int64_t{0});
  const Node& node = layer.build.node(ops::MaxPool, {layer.input(0)}, attributes);
  if (!layer.flag("storage_order")) return {node.output(0), node.output(1)};
  return {node.output(0), in_column_major(layer.build, node.output(1), layer.input(0))};
}

/// The sum over each window, as a convolution of each plane with ones. Explicit pads hold `pad_value`.
Value window_sums(const LayerBuilder& build, const Pool& pool, Value x, double pad_value) {
  const Ints spatial_axes = axis_range(2, x.rank());
  const Ints zeros(spatial_axes.size(), 0);
  const Value one = build.integers({1});
  Value planes = build.reshape_to(x, build.concat({build.volume(x, {0, 1}), one, build.sizes(x, spatial_axes)}, 0));
  planes = pad_spatially(build, planes, build.integers(pool.pads_begin), build.integers(pool.pads_end), pad_value);
  WindowGeometry window = pool;
  window.pads_begin = window.pads_end = zeros;
  // Room for the last window, which may reach past the pads.
  if (pool.rounds_up) std::ranges::transform(pool.strides, window.pads_end.begin(), [](auto step) { return step - 1; });
  const Value ones = build.filled(build.concat({one, one, build.integers(pool.kernel)}, 0), x.type(), 1);
  Value sums = build(ops::Convolution, {planes, ones}, window.attributes());
  if (pool.rounds_up) {
    const Value last_start =
        build.subtract(build.add(build.sizes(x, spatial_axes), build.integers(pool.pads_begin)), 1.0);
    const Value count = build.add(build.divide(last_start, build.integers(pool.strides)), 1.0);
    const Value steps = build.integers(Ints(zeros.size(), 1));
    sums = build(ops::Slice, {sums, build.integers(zeros), count, steps, build.integers(spatial_axes)});
  }
  return build.reshape_to(sums, build.concat({build.sizes(x, {0, 1}), build.sizes(sums, spatial_axes)}, 0));
}

Outputs average_pool(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  const Pool pool(layer);
  const bool counts_pads = layer.flag("count_include_pad");
  if (std::ranges::max(pool.dilations) == 1) {
    Attributes attributes = pool.with_kernel(pool.undilated_attributes());
    attributes.set("exclude-pad", !counts_pads);
    return {build(ops::AvgPool, {layer.input(0)}, attributes)};
  }
  const Value x = build.widen(layer.input(0));
  Term count = static_cast<double>(element_count(pool.kernel));
  if (!counts_pads || pool.rounds_up) {
    const Value plane = build.concat({build.integers({1, 1}), build.sizes(x, axis_range(2, x.rank()))}, 0);
    count = window_sums(build, pool, build.filled(plane, x.type(), 1), counts_pads ? 1 : 0);
  }
  return {build.convert(build.divide(window_sums(build, pool, x, 0), count), layer.input(0).type())};
}

template <Value (*sum)(const Layer&, Value)>
Outputs lp_pool(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  const auto p = static_cast<double>(layer.integer("p", 2));
  if (p < 1) fail("p must be at least 1, but is {}", p);
  const Value powers = build.apply(ops::Power, build(ops::Abs, {build.widen(layer.input(0))}), p);
  // A fast convolution can round a sum of zeros to just below zero.
  const Value sums = build(ops::Abs, {sum(layer, powers)});
  return {build.convert(build.apply(ops::Power, sums, 1 / p), layer.input(0).type())};
}

Value sum_windows(const Layer& layer, Value x) { return window_sums(layer.build, Pool(layer), x, 0); }

template <const Op& op>
Value reduce_planes(const Layer& layer, Value x) {
  return pool_globally(layer.build, op, x);
}

template <const Op& op>
Outputs global_pool(const Layer& layer) {
  return {reduce_planes<op>(layer, layer.input(0))};
}

Outputs max_unpool(const Layer& layer) {
  // ONNX's reference and ONNX Runtime read the indices differently when there is one.
  if (layer.optional_input(2)) fail("an output_shape is not supported");
  const LayerBuilder& build = layer.build;
  const Value x = layer.input(0);
  const Pool pool(layer);
  const Value steps = build.subtract(build.sizes(x, axis_range(2, x.rank())), 1.0);
  const Value padded = build.add(build.multiply(steps, build.integers(pool.strides)), build.integers(pool.kernel));
  const Value pads = build.add(build.integers(pool.pads_begin), build.integers(pool.pads_end));
  const Value shape = build.concat({build.sizes(x, {0, 1}), build.subtract(padded, pads)}, 0);
  const Value zeros = build.filled(build.reduce(ops::ReduceProd, shape, {0}, true), x.type(), 0);
  const Value flat = build(ops::ScatterElementsUpdate,
                           {zeros, build.reshape(layer.input(1), {-1}), build.reshape(x, {-1}), build.integer(0)});
  return {build.reshape_to(flat, shape)};
}

#define POOL_ATTRIBUTES "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER ceil_mode dilations kernel_shape pads strides"

constexpr Operator operators[] = {
    {"MaxPool", max_pool, 1, POOL_ATTRIBUTES " storage_order"},
    {"AveragePool", average_pool, 1, POOL_ATTRIBUTES " count_include_pad"},
    {"LpPool", lp_pool<sum_windows>, 1, POOL_ATTRIBUTES " p"},
    {"GlobalMaxPool", global_pool<ops::ReduceMax>},
    {"GlobalAveragePool", global_pool<ops::ReduceMean>},
    {"GlobalLpPool", lp_pool<reduce_planes<ops::ReduceSum>>, 1, "p"},
    {"MaxUnpool", max_unpool, 3, "kernel_shape pads strides"},
};

}  // namespace

Operators pooling_operators() { return operators; }

}  // namespace tercet::onnx

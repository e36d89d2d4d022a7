#include "model_optimizer/common/image_layers.hpp"
#include "model_optimizer/onnx/element_types.hpp"
#include "model_optimizer/onnx/operators.hpp"
#include "tercet/plugin/composites.hpp"

namespace tercet::onnx {
namespace {

double epsilon_of(const Layer& layer) { return layer.real("epsilon", 1e-5F); }

/// Applies the layer's scale and bias along axis 1.
Value scale_channels(const Layer& layer, Value x) {
  const LayerBuilder& build = layer.build;
  return build.add(build.multiply(x, build.per_channel(layer.input(1), x.rank())),
                   build.per_channel(layer.input(2), x.rank()));
}

bool is_weights(Value x) {
  while (x.node->is(ops::Reshape) || x.node->is(ops::Convert)) x = x.node->inputs[0];
  return x.node->is(ops::Constant);
}

/// Networks such as NFNet and BiT standardise their weights by a batch norm in training mode. On anything else, that
/// mode is a forgotten `eval()`.
Outputs standardize_weights(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  const Value x = layer.input(0);
  if (!is_weights(x) || x.rank() < 2) fail("training mode is not supported");
  Ints axes = axis_range(1, x.rank());
  axes[0] = 0;
  const Value wide = build.widen(x);
  const Value centred = build.subtract(wide, build.reduce(ops::ReduceMean, wide, axes, true));
  const Value mean = build.reduce(ops::ReduceMean, wide, axes, false);
  const Value variance = build.reduce(ops::ReduceMean, build.multiply(centred, centred), axes, false);
  const double momentum = layer.real("momentum", 0.9F);
  const auto running = [&](Value before, Value now) {
    return build.add(build.multiply(before, momentum), build.multiply(build.convert(now, before.type()), 1 - momentum));
  };
  return {batch_norm(build, x, layer.input(1), layer.input(2), mean, variance, epsilon_of(layer)),
          running(layer.input(3), mean), running(layer.input(4), variance), build.convert(mean, x.type()),
          build.convert(variance, x.type())};
}

Outputs batch_normalization(const Layer& layer) {
  // Before opset 14, only the further outputs tell that it trains.
  bool trains = layer.flag("training_mode");
  for (std::size_t port = 1; port < layer.node.outputs.size(); ++port) trains = trains || layer.has_output(port);
  if (trains) return standardize_weights(layer);
  const LayerBuilder& build = layer.build;
  const Ints channel_axis = layer.input(0).rank() == 1 ? Ints{1} : Ints{};
  const Value result = batch_norm(build, build.unsqueeze(layer.input(0), channel_axis), layer.input(1), layer.input(2),
                                  layer.input(3), layer.input(4), epsilon_of(layer));
  return {build.squeeze(result, channel_axis)};
}

Outputs instance_normalization(const Layer& layer) {
  const Value x = layer.input(0);
  return {scale_channels(layer, standardize(layer.build, x, axis_range(2, x.rank()), epsilon_of(layer)))};
}

/// Opset 18 has a scale and a bias for each group, and opset 21 for each channel.
Outputs group_normalization(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  const Value x = layer.input(0);
  const std::int64_t groups = layer.integer("num_groups");
  if (groups < 1 || x.rank() < 2 || x.shape()[1].value_or(0) % groups != 0) {
    fail("an input of shape {} does not divide into {} groups", to_string(x.shape()), groups);
  }
  const Value grouped = standardize(build, build.reshape(x, {0, groups, -1}), {2}, epsilon_of(layer));
  if (layer.opset < 21) return {build.reshape_to(scale_channels(layer, grouped), build.shape_of(x))};
  return {scale_channels(layer, build.reshape_to(grouped, build.shape_of(x)))};
}

Value root_mean_square(const Layer& layer, Value x, const Ints& axes) {
  const LayerBuilder& build = layer.build;
  const Value mean = build.reduce(ops::ReduceMean, build.multiply(x, x), axes, true);
  return build(ops::Sqrt, {build.add(mean, epsilon_of(layer))});
}

Outputs layer_normalization(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  const Value x = layer.input(0);
  const Ints axes = axis_range(layer.axis(-1), x.rank());
  Value y = build.multiply(standardize(build, x, axes, epsilon_of(layer)), layer.input(1));
  if (layer.optional_input(2)) y = build.add(y, layer.input(2));
  if (!layer.has_output(1) && !layer.has_output(2)) return {y};

  const ElementType stash_type = element_type(layer.integer("stash_type", 1));
  const Value wide = build.widen(x);
  const Value mean = build.reduce(ops::ReduceMean, wide, axes, true);
  const Value inverse_deviation = build.divide(1.0, root_mean_square(layer, build.subtract(wide, mean), axes));
  return {y, build.convert(mean, stash_type), build.convert(inverse_deviation, stash_type)};
}

Outputs rms_normalization(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  const Value x = build.widen(layer.input(0));
  const Value normalized = build.divide(x, root_mean_square(layer, x, axis_range(layer.axis(-1), x.rank())));
  return {build.multiply(build.convert(normalized, layer.input(1).type()), layer.input(1))};
}

/// A vector of zeros stays as it is.
Outputs lp_normalization(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  const Value x = build.widen(layer.input(0));
  const Value norm =
      build.reduce(layer.integer("p", 2) == 1 ? ops::ReduceL1 : ops::ReduceL2, x, {layer.axis(-1)}, true);
  const Value divisor = build.select(build.apply(ops::Equal, norm, 0.0), 1.0, norm);
  return {build.convert(build.divide(x, divisor), layer.input(0).type())};
}

Outputs mean_variance_normalization(const Layer& layer) {
  const Value x = layer.input(0);
  const Ints axes = normalize_axes(layer.integers("axes", Ints{0, 2, 3}), x.rank());
  const double epsilon = layer.real("epsilon", 1e-9F);
  return {standardize(layer.build, x, axes.empty() ? axis_range(0, x.rank()) : axes, epsilon, "outside_sqrt")};
}

Outputs local_response_normalization(const Layer& layer) {
  return {local_response_norm(layer.build, layer.input(0), layer.integer("size"), layer.real("alpha", 1e-4F),
                              layer.real("beta", 0.75), layer.real("bias", 1))};
}

// Statistics are always taken in f32 or wider, which serves any stash_type.
constexpr Operator operators[] = {
    {"BatchNormalization", batch_normalization, 5, "epsilon momentum spatial=1 training_mode"},
    {"InstanceNormalization", instance_normalization, 3, "epsilon"},
    {"GroupNormalization", group_normalization, 3, "epsilon num_groups stash_type"},
    {"LayerNormalization", layer_normalization, 3, "axis epsilon stash_type"},
    {"RMSNormalization", rms_normalization, 2, "axis epsilon stash_type"},
    {"LpNormalization", lp_normalization, 1, "axis p=1|2"},
    {"MeanVarianceNormalization", mean_variance_normalization, 1, "axes epsilon"},
    {"LRN", local_response_normalization, 1, "alpha beta bias size"},
};

}  // namespace

Operators normalization_operators() { return operators; }

}  // namespace tercet::onnx

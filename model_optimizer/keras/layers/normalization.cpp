// Layers that shift and scale, by stored statistics or by the input's own.
#include <algorithm>

#include "model_optimizer/keras/layer.hpp"

namespace tercet::keras {
namespace {

/// The setting "axis", sorted.
Ints axes_of(const Call& call, Value x) {
  Ints axes = normalize_axes(call["axis"].is_present() ? call["axis"].integers() : Ints{-1}, x.rank());
  std::ranges::sort(axes);
  return axes;
}

/// The sizes of `x` on these axes, and 1 on the others.
Shape kept_sizes(Value x, const Ints& axes) {
  Shape shape(x.rank(), 1);
  for (const std::int64_t axis : axes) shape[axis] = known_size(x, axis);
  return shape;
}

/// A weight with an element for each place on `axes`, shaped to broadcast against `x`.
Value weight_along(const Call& call, std::string_view name, Value x, const Ints& axes) {
  const Shape shape = kept_sizes(x, axes);
  return call.build.constant(call.weight(name, permuted(shape, axes), x).known().reshaped(shape));
}

Value scaled_and_shifted(const Call& call, Value y, const Ints& axes) {
  if (call["scale"].flag(true)) y = call.build.multiply(y, weight_along(call, "gamma", y, axes));
  return call["center"].flag(true) ? call.build.add(y, weight_along(call, "beta", y, axes)) : y;
}

Value standardized(const Call& call, Value x, const Ints& axes) {
  return standardize(call.build, x, axes, call["epsilon"].real(1e-3));
}

Value over_root(const Call& call, Value x, Value square) {
  return call.build.divide(x, call.build(ops::Sqrt, {call.build.add(square, call["epsilon"].real(1e-3))}));
}

Values batch_normalization(const Call& call) {
  const LayerBuilder& build = call.build;
  const Value x = call.real_input();
  const Ints axes = axes_of(call, x);
  if (call.is_training() && call["trainable"].flag(true)) {
    Ints others = axis_range(0, x.rank());
    std::erase_if(others, [&](std::int64_t axis) { return std::ranges::count(axes, axis) > 0; });
    return {scaled_and_shifted(call, standardized(call, x, others), axes)};
  }
  const auto list = [&](std::string_view name) { return weight_along(call, name, x, axes); };
  const Value factor =
      over_root(call, call["scale"].flag(true) ? list("gamma") : build.scalar(x.type(), 1), list("moving_variance"));
  const Value shift =
      build.subtract(call["center"].flag(true) ? Term(list("beta")) : 0.0, build.multiply(list("moving_mean"), factor));
  return {build.add(build.multiply(x, factor), shift)};
}

Values layer_normalization(const Call& call) {
  const Value x = call.real_input();
  const Ints axes = axes_of(call, x);
  if (call["rms_scaling"].flag()) fail("rms_scaling is not supported; RMSNormalization is");
  return {scaled_and_shifted(call, standardized(call, x, axes), axes)};
}

Values rms_normalization(const Call& call) {
  const LayerBuilder& build = call.build;
  const Value x = call.real_input();
  const Ints axes = axes_of(call, x);
  const Value y = over_root(call, x, build.reduce(ops::ReduceMean, build.multiply(x, x), axes, true));
  return {build.multiply(y, weight_along(call, "scale", x, axes))};
}

Values group_normalization(const Call& call) {
  const LayerBuilder& build = call.build;
  const Value x = call.real_input();
  const std::int64_t axis = normalize_axis(call["axis"].integer(-1), x.rank());
  if (axis != 1 && axis != x.rank() - 1) fail("its channels must be the first or the last axis of a sample");
  if (call.mask()) fail("a masked input is not supported");
  const Channels channels = axis == 1 ? Channels::first : Channels::last;
  const std::int64_t groups = call["groups"].integer(32);
  const Value planes = to_channels_first(build, x, channels);
  const Value normal =
      standardized(call, build.reshape(planes, {0, groups == -1 ? known_size(x, axis) : groups, -1}), {2});
  const Value y = scaled_and_shifted(call, build.reshape_to(normal, build.shape_of(planes)), {1});
  return {from_channels_first(build, y, channels)};
}

Values unit_normalization(const Call& call) {
  const Value x = call.real_input();
  const Value axes = call.build.integers(axes_of(call, x));
  return {tensorflow::call(call.build, "L2Normalize", {x, axes}, {{"epsilon", call.version == 2 ? 1e-12 : 1e-14}})};
}

/// The statistics are settings if they were given, and weights if they were adapted.
Values normalization(const Call& call) {
  const LayerBuilder& build = call.build;
  const Value x = call.real_input();
  const Ints axes = axes_of(call, x);
  const auto statistic = [&](std::string_view name) {
    if (!call[name]) return weight_along(call, name, x, axes);
    const Tensor given = call[name].tensor(x.type());
    return build.constant(given.reshaped(given.size() == 1 ? Shape{} : kept_sizes(x, axes)));
  };
  const Value deviation = build.apply(ops::Maximum, build(ops::Sqrt, {statistic("variance")}), 1e-7);
  if (call["invert"].flag()) return {build.add(build.multiply(x, deviation), statistic("mean"))};
  return {build.divide(build.subtract(x, statistic("mean")), deviation)};
}

Values rescaling(const Call& call) {
  const Value x = call.real_input();
  const auto term = [&](std::string_view name) { return call.build.constant(call[name].tensor(x.type())); };
  return {call.build.add(call.build.multiply(x, term("scale")), term("offset"))};
}

using enum Masking;

constexpr LayerEntry entries[] = {
    {"BatchNormalization BatchNormalizationV1 SyncBatchNormalization", batch_normalization, keeps,
     "gamma?scale beta?center !moving_mean !moving_variance"},
    {"GroupNormalization", group_normalization, keeps, "gamma?scale beta?center"},
    {"LayerNormalization", layer_normalization, keeps, "gamma?scale beta?center"},
    {"Normalization", normalization, keeps, "!mean~mean !variance~mean !count~mean"},
    {"RMSNormalization", rms_normalization, drops, "scale"},
    {"Rescaling", rescaling, keeps},
    {"UnitNormalization", unit_normalization, keeps},
};

}  // namespace

std::span<const LayerEntry> normalization_layers() { return entries; }

}  // namespace tercet::keras

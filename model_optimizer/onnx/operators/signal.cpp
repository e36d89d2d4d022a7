// Fourier transforms, and the windows and filters that go with them.
#include <numbers>

#include "model_optimizer/common/elementwise.hpp"
#include "model_optimizer/onnx/element_types.hpp"
#include "model_optimizer/onnx/operators.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/numeric_ops.hpp"

namespace tercet::onnx {
namespace {

Value integer_input(const Layer& layer, std::size_t index) {
  return layer.build.as_scalar(layer.build.convert(layer.input(index), i64));
}

/// Signals of real or complex numbers, [..., 1] or [..., 2], along an axis that may be computed.
struct Signals {
  const LayerBuilder& build;
  /// An i64 scalar, not negative.
  Value axis;

  Value length(Value x) const { return build.gather(build.shape_of(x), axis, 0); }

  /// A list with `at_axis` in the axis's place.
  Value on_axis(Value x, Value at_axis, Term elsewhere) const {
    return build.select(build(ops::Equal, {build.integers(axis_range(0, x.rank())), axis}), at_axis, elsewhere);
  }

  /// As complex numbers, cut or padded with zeros to `size`.
  Value fitted(Value x, Value size) const {
    const Value begin = build.integers(Ints(x.rank(), 0));
    const Value widening =
        build.concat({build.integers(Ints(x.rank() - 1, 0)), build.subtract(2.0, build.sizes(x, {-1}))}, 0);
    const Value end = size ? on_axis(x, build.subtract(size, length(x)), widening) : widening;
    return build(ops::Pad, {x, begin, end}, {{"pad_mode", "constant"}});
  }

  Value transformed(Value x, const Op& op) const { return build(op, {x, build.unsqueeze(axis, {0})}); }

  /// The frequencies of a real signal that the others do not mirror.
  Value one_side(Value spectrum) const {
    const Value end = build.unsqueeze(build.add(build.divide(length(spectrum), 2.0), 1.0), {0});
    return build(ops::Slice, {spectrum, build.integers({0}), end, build.integers({1}), build.unsqueeze(axis, {0})});
  }

  /// A frequency that has a mirror image counts twice, and the imaginary part of the result is dropped.
  Value from_one_side(Value half, Value size) const {
    const Value spectrum = fitted(half, size);
    const Value frequency = build.count_to(size);
    const Value has_mirror = build(ops::Less, {build.multiply(frequency, 2.0), size});
    const Value is_kept = build(ops::LessEqual, {build.multiply(frequency, 2.0), size});
    const Value weights =
        build.select(build.apply(ops::Equal, frequency, 0.0), 1.0,
                     build.add(build.convert(has_mirror, half.type()), build.convert(is_kept, half.type())));
    const Value weighted = build.multiply(spectrum, build.reshape_to(weights, on_axis(half, size, 1.0)));
    return build.slice(transformed(weighted, ops::IDFT), -1, 0, 1);
  }
};

/// The axis is an attribute before opset 20.
Outputs fourier_transform(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  const Value x = layer.input(0);
  if (x.rank() < 2) fail("the signal must have rank 2 or more, but has shape {}", to_string(x.shape()));
  const Value given =
      layer.optional_input(2) ? integer_input(layer, 2) : build.integer(layer.axis(layer.opset < 20 ? 1 : -2));
  const Signals signals{build, counted_from_front(build, given, build.integer(x.rank()))};
  const Value size = layer.optional_input(1) ? integer_input(layer, 1) : Value{};
  if (layer.flag("inverse") && layer.flag("onesided")) {
    return {signals.from_one_side(x, size ? size : build.multiply(build.subtract(signals.length(x), 1.0), 2.0))};
  }
  const Value spectrum = signals.transformed(signals.fitted(x, size), layer.flag("inverse") ? ops::IDFT : ops::DFT);
  return {layer.flag("onesided") ? signals.one_side(spectrum) : spectrum};
}

Outputs short_time_transform(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  // PyTorch leaves out the axis of a real signal's one component.
  const Value x = layer.input(0).rank() == 2 ? build.unsqueeze(layer.input(0), {2}) : layer.input(0);
  if (x.rank() != 3) fail("the signal must have rank 3, but has shape {}", to_string(x.shape()));
  const Value step = integer_input(layer, 1);
  const Value window = layer.optional_input(2);
  const Value size = layer.optional_input(3) ? integer_input(layer, 3)
                     : window                ? build.size(window, 0)
                                             : build.size(x, 1);
  const Value count = build.add(build.divide(build.subtract(build.size(x, 1), size), step), 1.0);
  const Value starts = build.unsqueeze(build.multiply(build.count_to(count), step), {1});
  Value frames = build.gather(x, build.add(starts, build.count_to(size)), 1);
  if (window) frames = build.multiply(frames, build.unsqueeze(window, {1}));
  const Signals signals{build, build.integer(2)};
  const Value spectra = signals.transformed(signals.fitted(frames, {}), ops::DFT);
  return {layer.flag("onesided", true) ? signals.one_side(spectra) : spectra};
}

Value in_output_type(const Layer& layer, Value x) {
  return layer.build.convert(x, element_type(layer.integer("output_datatype", 1)));
}

/// a0 - a1 cos(t) + a2 cos(2 t), over one period.
Outputs cosine_window(const Layer& layer, double a0, double a1, double a2) {
  const LayerBuilder& build = layer.build;
  const Value size = integer_input(layer, 0);
  const Value period = build.convert(layer.flag("periodic", true) ? size : build.subtract(size, 1.0), f64);
  const Value angle = build.divide(build.scale(build.convert(build.count_to(size), f64), 2 * std::numbers::pi), period);
  const auto wave = [&](double multiple, double weight) {
    return build.scale(build(ops::Cos, {build.scale(angle, multiple)}), weight);
  };
  return {in_output_type(layer, build.add(build.subtract(a0, wave(1, a1)), wave(2, a2)))};
}

Outputs hann_window(const Layer& layer) { return cosine_window(layer, 0.5, 0.5, 0); }
Outputs hamming_window(const Layer& layer) { return cosine_window(layer, 25.0 / 46, 21.0 / 46, 0); }
Outputs blackman_window(const Layer& layer) { return cosine_window(layer, 0.42, 0.5, 0.08); }

/// Triangles whose corners are equally far apart in mels, log(1 + hertz / 700), and rounded down to whole bins.
Outputs mel_weights(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  const auto real = [&](std::size_t index) { return build.as_scalar(build.convert(layer.input(index), f64)); };
  const auto mels = [&](Value hertz) { return build(ops::Log, {build.add(build.divide(hertz, 700.0), 1.0)}); };
  const Value step = build.divide(build.subtract(mels(real(4)), mels(real(3))), build.add(real(0), 2.0));
  const Value triangle = build.convert(build.count_to(integer_input(layer, 0)), f64);
  const auto corner = [&](double offset) {
    const Value mel = build.add(build.multiply(build.add(triangle, offset), step), mels(real(3)));
    const Value hertz = build.scale(build.subtract(build(ops::Exp, {mel}), 1.0), 700);
    return build(ops::Floor, {build.divide(build.multiply(hertz, build.add(real(1), 1.0)), real(2))});
  };
  const Value bin_count = build.add(build.divide(integer_input(layer, 1), 2.0), 1.0);
  const Value bin = build.unsqueeze(build.convert(build.count_to(bin_count), f64), {1});
  const Value peak = corner(1);
  const Value foot = build.select(build(ops::Less, {bin, peak}), corner(0), corner(2));
  const Value width = build.apply(ops::Maximum, build(ops::Abs, {build.subtract(foot, peak)}), 1.0);
  const Value fall = build.divide(build(ops::Abs, {build.subtract(bin, peak)}), width);
  return {in_output_type(layer, build.apply(ops::Maximum, build.subtract(1.0, fall), 0.0))};
}

constexpr Operator operators[] = {
    {"DFT", fourier_transform, 3, "axis inverse onesided"},
    {"STFT", short_time_transform, 4, "onesided"},
    {"HannWindow", hann_window, 1, "output_datatype=TYPE periodic"},
    {"HammingWindow", hamming_window, 1, "output_datatype=TYPE periodic"},
    {"BlackmanWindow", blackman_window, 1, "output_datatype=TYPE periodic"},
    {"MelWeightMatrix", mel_weights, 5, "output_datatype=TYPE"},
};

}  // namespace

Operators signal_operators() { return operators; }

}  // namespace tercet::onnx

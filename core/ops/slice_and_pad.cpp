// Ops that move the ends of axes.
#include <algorithm>

#include "core/ops/partial_values.hpp"
#include "core/ops/walk.hpp"
#include "tercet/plugin/movement.hpp"
#include "tercet/plugin/type_dispatch.hpp"

namespace tercet {
namespace {

/// Bounds past either end are clamped.
SliceAxis slice_axis(std::int64_t size, std::int64_t start, std::int64_t stop, std::int64_t step) {
  if (size == 0) return {};
  const bool forward = step > 0;
  start = std::clamp<std::int64_t>(start < 0 ? start + size : start, 0, forward ? size : size - 1);
  stop = std::clamp<std::int64_t>(stop < 0 ? stop + size : stop, forward ? 0 : -1, size);
  if (forward ? stop <= start : stop >= start) return {};
  const std::int64_t count = (stop - start - (forward ? 1 : -1)) / step + 1;
  // A step that is never taken may be too large to multiply by a stride.
  return {start, count == 1 ? 1 : step, count};
}

std::vector<SliceAxis> slice_axes(const Shape& shape, const Ints& starts, const Ints& stops, const Ints& steps,
                                  const Ints& axes) {
  std::vector<SliceAxis> slices(shape.size());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) slices[axis].count = shape[axis];
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::int64_t axis = normalize_axis(axes[i], std::ssize(shape));
    slices[axis] = slice_axis(shape[axis], starts[i], stops[i], steps[i]);
  }
  return slices;
}

void slice(const KernelCall& call) {
  const Tensor& x = call.inputs[0];
  const auto list = [&](std::size_t input) { return to_integers(call.inputs[input]); };
  const std::vector<SliceAxis> slices = slice_axes(x.shape(), list(1), list(2), list(3), list(4));
  View source = dense_view(x.shape());
  for (std::size_t axis = 0; axis < slices.size(); ++axis) {
    source.offset += slices[axis].start * source.strides[axis];
    source.strides[axis] *= slices[axis].step;
  }
  copy_elements(call.outputs[0].shape(), x, source, call.outputs[0]);
}

Outputs slice_rule(const Operands& operands) {
  const std::vector<Dim> starts = integer_list(operands[1], "the starts");
  const std::vector<Dim> stops = integer_list(operands[2], "the stops");
  const std::vector<Dim> steps = integer_list(operands[3], "the steps");
  const std::vector<Dim> given_axes = integer_list(operands[4], "the axes");
  if (stops.size() != starts.size() || steps.size() != starts.size() || given_axes.size() != starts.size()) {
    fail("there must be as many starts, stops, steps and axes, not {}, {}, {} and {}", starts.size(), stops.size(),
         steps.size(), given_axes.size());
  }
  if (std::ranges::count(steps, Dim(0)) != 0) fail("a step must not be zero");
  if (!is_static(given_axes)) return {{operands[0].type, PartialShape(operands[0].rank())}};

  Outputs outputs{{operands[0].type, operands[0].shape}};
  const Ints axes = normalize_axes(to_shape(given_axes), operands[0].rank());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    Dim& size = outputs[0].shape[axes[i]];
    const bool known = size.known() && starts[i].known() && stops[i].known() && steps[i].known();
    size = known ? slice_axis(size.value(), starts[i].value(), stops[i].value(), steps[i].value()).count : Dim();
  }
  track_movement(slice, operands, 1, outputs[0]);
  return outputs;
}

std::vector<Dim> pad_list(const TensorInfo& input, std::int64_t rank, std::string_view what) {
  std::vector<Dim> pads = integer_list(input, what);
  if (std::ssize(pads) != rank) fail("{} must have one element for each of {} axes, not {}", what, rank, pads.size());
  for (const Dim pad : pads) {
    if (pad.value_or(0) < -max_elements || pad.value_or(0) > max_elements) {
      fail("a pad of {} is past the limit of 2^40", pad.value());
    }
  }
  return pads;
}

Outputs pad_rule(const Operands& operands) {
  const TensorInfo& x = operands[0];
  const std::vector<Dim> before = pad_list(operands[1], x.rank(), "pads_begin");
  const std::vector<Dim> after = pad_list(operands[2], x.rank(), "pads_end");
  if (operands.size() > 3) {
    require_same_type(x, operands[3]);
    require_one_element(operands[3], "the pad value");
  }
  const std::string& mode = operands.attributes.text("pad_mode");
  PartialShape shape = x.shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    shape[axis] = before[axis] + shape[axis] + after[axis];
    const std::int64_t size = shape[axis].value_or(0);
    if (size < 0) fail("the pads crop more than axis {} of shape {} has", axis, to_string(x.shape));
    if (size > 0 && x.shape[axis] == 0 && mode != "constant") {
      fail("axis {} of shape {} has no element for '{}' padding to copy", axis, to_string(x.shape), mode);
    }
  }
  return {{x.type, shape}};
}

/// `sources` has a table for each axis, and there is at least one.
template <class T>
void pad_rows(const Tensor& x, const std::vector<Ints>& sources, T fill, const Tensor& output) {
  const T* const input = elements_of<T>(x);
  const View view = dense_view(x.shape());
  const Shape rows(output.shape().begin(), output.shape().end() - 1);
  T* target = elements_of<T>(output);
  Ints index(rows.size());
  do {
    std::int64_t row = 0;
    bool inside = true;
    for (std::size_t axis = 0; axis < index.size(); ++axis) {
      const std::int64_t source = sources[axis][index[axis]];
      inside = inside && source >= 0;
      row += source * view.strides[axis];
    }
    for (const std::int64_t source : sources.back()) *target++ = inside && source >= 0 ? input[row + source] : fill;
  } while (next_index(index, rows));
}

void pad(const KernelCall& call) {
  const Tensor& x = call.inputs[0];
  if (x.shape().empty()) {
    store(x, call.outputs[0]);
    return;
  }
  const Ints before = to_integers(call.inputs[1]);
  const Ints after = to_integers(call.inputs[2]);
  std::vector<Ints> sources(before.size());
  for (std::size_t axis = 0; axis < sources.size(); ++axis) {
    sources[axis] = pad_sources(call.attributes.text("pad_mode"), x.shape()[axis], before[axis], after[axis]);
  }
  with_width(x.type(), [&]<class T>(T zero) {
    pad_rows(x, sources, call.inputs.size() > 3 ? *elements_of<T>(call.inputs[3]) : zero, call.outputs[0]);
  });
}

/// Where a position outside an axis reads. Mirroring repeats as often as it takes.
std::int64_t outside_source(std::string_view mode, std::int64_t size, std::int64_t position) {
  if (mode == "constant") return -1;
  if (mode == "edge" || size == 1) return position < 0 ? 0 : size - 1;
  const bool repeats_edge = mode == "symmetric";
  const std::int64_t period = 2 * (repeats_edge ? size : size - 1);
  const std::int64_t phase = (position % period + period) % period;
  return phase < size ? phase : period - phase - (repeats_edge ? 1 : 0);
}

}  // namespace

std::vector<SliceAxis> resolve_slice(const Operands& operands) {
  const auto list = [&](std::size_t input) { return constant_integers(operands[input], "the bounds of a slice"); };
  return slice_axes(to_shape(operands[0].shape), list(1), list(2), list(3), list(4));
}

Ints pad_sources(std::string_view pad_mode, std::int64_t size, std::int64_t pad_begin, std::int64_t pad_end) {
  Ints sources = axis_range(-pad_begin, size + pad_end);
  for (std::int64_t& source : sources) {
    if (source < 0 || source >= size) source = outside_source(pad_mode, size, source);
  }
  return sources;
}

const Op ops::Slice({
    .name = "Slice",
    .version = "opset8",
    .min_inputs = 5,
    .max_inputs = 5,
    .shape_inputs = {1, 2, 3, 4},
    .rule = slice_rule,
    .kernel = slice,
});

const Op ops::Pad({
    .name = "Pad",
    .version = "opset12",
    .min_inputs = 3,
    .max_inputs = 4,
    .attributes = {{.name = "pad_mode",
                    .initial = "constant",
                    .choices = {"constant", "edge", "reflect", "symmetric"}}},
    .shape_inputs = {1, 2},
    .rule = pad_rule,
    .kernel = pad,
});

}  // namespace tercet

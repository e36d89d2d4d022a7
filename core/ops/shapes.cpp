// Ops that read a shape, make a sequence, or give the same elements another shape.
#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/ops/common.hpp"

namespace tercet {
namespace {

Tensor sizes_of(const Shape& shape, ElementType type) {
  return Tensor::copy_of(i64, {std::ssize(shape)}, shape.data()).converted(type);
}

Outputs shape_of_rule(const Operands& operands) {
  const PartialShape& shape = operands[0].shape;
  const ElementType type = index_type(operands.attributes, "output_type");
  if (type == i32 && std::ranges::any_of(shape, [](Dim size) { return size.value_or(0) > INT32_MAX; })) {
    fail("shape {} does not fit in i32", to_string(shape));
  }
  if (is_static(shape)) return {TensorInfo::of(sizes_of(to_shape(shape), type))};
  return {{.type = type, .shape = {operands[0].rank()}, .partial_value = shape}};
}

std::uint64_t integer_range_length(std::int64_t start, std::int64_t stop, std::int64_t step) {
  if (step > 0 ? stop <= start : stop >= start) return 0;
  const auto distance = [](std::int64_t a, std::int64_t b) {
    return static_cast<std::uint64_t>(std::max(a, b)) - static_cast<std::uint64_t>(std::min(a, b));
  };
  return (distance(start, stop) - 1) / distance(0, step) + 1;
}

/// For an integer output, the bounds are truncated first.
std::int64_t range_length(const Operands& operands, ElementType type) {
  const auto real = [&](std::size_t input) { return to_reals(operands[input].value).front(); };
  const auto integer = [&](std::size_t input) { return to_integers(operands[input].value).front(); };
  const std::array bounds{real(0), real(1), real(2)};
  if (!std::ranges::all_of(bounds, [](double bound) { return std::isfinite(bound); })) {
    fail("the start, stop and step must be finite, not {}, {} and {}", bounds[0], bounds[1], bounds[2]);
  }
  if (is_float(type) ? bounds[2] == 0 : integer(2) == 0) fail("the step must not be zero");
  const double length = is_float(type) ? std::max(std::ceil((bounds[1] - bounds[0]) / bounds[2]), 0.0)
                                       : static_cast<double>(integer_range_length(integer(0), integer(1), integer(2)));
  if (length > static_cast<double>(max_elements)) fail("a range of {} elements is past the limit of 2^40", length);
  return static_cast<std::int64_t>(length);
}

Outputs range_rule(const Operands& operands) {
  TensorInfo output{operands.attributes.type("output_type"), {Dim()}};
  require_number(output, "the output");
  constexpr std::array names{"the start", "the stop", "the step"};
  for (std::size_t input = 0; input < names.size(); ++input) {
    require_number(operands[input], names[input]);
    require_one_element(operands[input], names[input]);
  }
  if (operands[0].value && operands[1].value && operands[2].value) output.shape = {range_length(operands, output.type)};
  return {output};
}

template <class T>
void fill_range(const KernelCall& call, ElementType bounds_type) {
  const auto bound = [&](std::size_t input) {
    return call.inputs[input].converted(bounds_type).converted(element_type_of<T>()).template data<T>().front();
  };
  const T start = bound(0);
  const T step = bound(2);
  const Tensor result(element_type_of<T>(), call.outputs[0].shape());
  T count = 0;
  for (T& element : result.data<T>()) element = start + step * count++;
  store(result, call.outputs[0]);
}

void range(const KernelCall& call) {
  if (is_float(call.outputs[0].type())) {
    fill_range<double>(call, f64);
  } else {
    fill_range<std::uint64_t>(call, i64);
  }
}

/// What is known of the elements carries over, and a value is shared.
Outputs with_shape(const TensorInfo& x, PartialShape shape) {
  Outputs outputs(1);
  TensorInfo& output = outputs[0];
  output = {x.type, std::move(shape)};
  if (is_static(output.shape)) {
    if (x.value) output.value = x.value.reshaped(to_shape(output.shape));
    if (output.rank() <= 1) output.partial_value = x.partial_value;
  }
  return outputs;
}

void copy_input(const KernelCall& call) { store(call.inputs[0], call.outputs[0]); }

[[noreturn]] void fail_to_reshape(const PartialShape& input, const PartialShape& target) {
  fail("cannot reshape {} to {}: the numbers of elements differ", to_string(input), to_string(target));
}

Outputs reshape_rule(const Operands& operands) {
  const PartialShape& input = operands[0].shape;
  std::vector<Dim> target = integer_list(operands[1], "the target shape");
  if (operands[1].rank() == 0) {
    // The IR's way to ask for a scalar with no empty tensor.
    if (!compatible(target.front(), 1)) fail("the target shape must be a list, or the scalar 1");
    target.clear();
  }
  if (std::ranges::count(target, Dim(-1)) > 1) fail("the target shape {} has more than one -1", to_string(target));
  const bool special_zero = operands.attributes.flag("special_zero");

  // A copied size is left out on both sides, so that -1 resolves even if that size is unknown or 0.
  PartialShape shape = target;
  PartialShape uncopied = input;
  Dim given = 1;
  for (std::size_t axis = 0; axis < target.size(); ++axis) {
    if (target[axis].value_or(0) < -1) fail("the target shape {} has a size below -1", to_string(target));
    if (special_zero && target[axis] == 0) {
      if (axis >= input.size())
        fail("the 0 at axis {} of the target shape has no size to copy in {}", axis, to_string(input));
      shape[axis] = std::exchange(uncopied[axis], 1);
    } else if (target[axis] != -1) {
      given = given * target[axis];
    }
  }
  if (const auto rest = std::ranges::find(shape, Dim(-1)); rest != shape.end()) {
    const Dim available = element_count(uncopied);
    *rest = given == 0 ? 0 : available / given;
    if (!compatible(*rest * given, available)) fail_to_reshape(input, target);
  }
  if (!compatible(element_count(shape), element_count(input))) fail_to_reshape(input, target);
  return with_shape(operands[0], std::move(shape));
}

Outputs squeeze_rule(const Operands& operands) {
  PartialShape shape = operands[0].shape;
  const Ints axes = normalize_axes(constant_integers(operands[1], "the axes"), operands[0].rank());
  if (axes.empty() && !is_static(shape))
    fail("the axes must be given, since shape {} has unknown sizes", to_string(shape));
  // With no axes, every size of 1 goes.
  const Dim removed = axes.empty() ? 1 : -1;
  for (const std::int64_t axis : axes) {
    if (!compatible(shape[axis], 1))
      fail("axis {} of shape {} does not have size 1", axis, to_string(operands[0].shape));
    shape[axis] = removed;
  }
  std::erase(shape, removed);
  return with_shape(operands[0], std::move(shape));
}

Outputs unsqueeze_rule(const Operands& operands) {
  PartialShape shape = operands[0].shape;
  Ints axes = constant_integers(operands[1], "the axes");
  const std::int64_t rank = operands[0].rank() + std::ssize(axes);
  axes = normalize_axes(std::move(axes), rank);
  std::ranges::sort(axes);
  for (const std::int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  return with_shape(operands[0], std::move(shape));
}

OpDefinition reshaping(std::string_view name, Outputs (*rule)(const Operands&),
                       std::vector<AttributeDefinition> attributes = {}) {
  return {.name = name,
          .version = "opset1",
          .min_inputs = 2,
          .max_inputs = 2,
          .attributes = std::move(attributes),
          .shape_inputs = {1},
          .rule = rule,
          .kernel = copy_input};
}

}  // namespace

const Op ops::ShapeOf({
    .name = "ShapeOf",
    .version = "opset3",
    .attributes = {{"output_type", i64}},
    .rule = shape_of_rule,
    .kernel = [](const KernelCall& call) { store(sizes_of(call.inputs[0].shape(), i64), call.outputs[0]); },
});

const Op ops::Range({
    .name = "Range",
    .version = "opset4",
    .min_inputs = 3,
    .max_inputs = 3,
    .attributes = {{.name = "output_type", .initial = i64, .required = true}},
    .shape_inputs = {0, 1, 2},
    .rule = range_rule,
    .kernel = range,
});

const Op ops::Reshape(reshaping("Reshape", reshape_rule,
                                {{.name = "special_zero", .initial = false, .required = true}}));
const Op ops::Squeeze(reshaping("Squeeze", squeeze_rule));
const Op ops::Unsqueeze(reshaping("Unsqueeze", unsqueeze_rule));

}  // namespace tercet

// Ops that scale each element by a statistic of its neighbours along axes. They compute in f64.
#include <algorithm>
#include <cmath>
#include <limits>

#include "core/ops/arithmetic.hpp"
#include "core/ops/common.hpp"

namespace tercet {
namespace {

Tensor combined(Operation operation, const Tensor& x, const Tensor& other) {
  Tensor result(f64, x.shape());
  combine(operation, result, x, other);
  return result;
}

Outputs softmax_rule(const Operands& operands) {
  require_float(operands[0]);
  normalize_axis(operands.attributes.integer("axis"), operands[0].rank());
  return {{operands[0].type, operands[0].shape}};
}

/// With its maximum along the axes subtracted, no exponential overflows.
Tensor below_maximum(const Tensor& x, const Ints& axes) {
  const Tensor lowest = scalar_of(f64, -std::numeric_limits<double>::infinity());
  return combined(Operation::subtract, x, reduce(Operation::maximum, x, axes, lowest));
}

Tensor exponentials(Tensor x) {
  for (double& element : x.data<double>()) element = std::exp(element);
  return x;
}

void softmax(const KernelCall& call) {
  const Ints axes{call.attributes.integer("axis")};
  const Tensor weights = exponentials(below_maximum(call.inputs[0], axes));
  combine(Operation::divide, call.outputs[0], weights, sum_along(weights, axes));
}

void log_softmax(const KernelCall& call) {
  const Ints axes{call.attributes.integer("axis")};
  const Tensor shifted = below_maximum(call.inputs[0], axes);
  const Tensor sums = sum_along(exponentials(shifted.clone()), axes);
  for (double& sum : sums.data<double>()) sum = std::log(sum);
  combine(Operation::subtract, call.outputs[0], shifted, sums);
}

Outputs along_axes_rule(const Operands& operands) {
  require_float(operands[0]);
  const std::vector<Dim> axes = integer_list(operands[1], "the axes");
  if (is_static(axes)) normalize_axes(to_shape(axes), operands[0].rank());
  return {{operands[0].type, operands[0].shape}};
}

void normalize_mean_and_variance(const KernelCall& call) {
  const Tensor& x = call.inputs[0];
  const Tensor& y = call.outputs[0];
  const Ints axes = to_integers(call.inputs[1]);
  combine(Operation::subtract, y, x, mean_along(x, axes));
  if (!call.attributes.flag("normalize_variance")) return;

  const double eps = call.attributes.real("eps");
  const bool inside = call.attributes.text("eps_mode") == "inside_sqrt";
  const Tensor spreads = mean_along(combined(Operation::multiply, y, y), axes);
  for (double& spread : spreads.data<double>()) spread = inside ? std::sqrt(spread + eps) : std::sqrt(spread) + eps;
  combine(Operation::divide, y, y, spreads);
}

Outputs lrn_rule(const Operands& operands) {
  const std::int64_t size = operands.attributes.integer("size");
  if (size < 1) fail("size must be at least 1, not {}", size);
  return along_axes_rule(operands);
}

/// Sums over a window along one axis. The window is centred, so one of even size is one shorter.
Tensor window_sums(const Tensor& x, std::int64_t axis, std::int64_t window) {
  const auto [outer, size, inner] = split_at(x.shape(), axis);
  Tensor sums = Tensor::zeros(f64, x.shape());
  const std::int64_t reach = std::min((window - 1) / 2, size - 1);
  for (std::int64_t shift = -reach; shift <= reach; ++shift) {
    const View target{std::max<std::int64_t>(-shift, 0) * inner, {size * inner, inner, 1}};
    const View source{target.offset + shift * inner, target.strides};
    combine(Operation::add, {outer, size - std::abs(shift), inner}, {sums, target}, {sums, target}, {x, source});
  }
  return sums;
}

void normalize_local_response(const KernelCall& call) {
  const Tensor& x = call.inputs[0];
  const std::int64_t size = call.attributes.integer("size");
  double scale = call.attributes.real("alpha");
  Tensor sums = combined(Operation::multiply, x, x);
  for (const std::int64_t axis : to_integers(call.inputs[1])) {
    sums = window_sums(sums, axis, size);
    scale /= static_cast<double>(size);
  }
  const double bias = call.attributes.real("bias");
  const double beta = call.attributes.real("beta");
  for (double& sum : sums.data<double>()) sum = std::pow(bias + scale * sum, beta);
  combine(Operation::divide, call.outputs[0], x, sums);
}

}  // namespace

const Op ops::Softmax({
    .name = "SoftMax",
    .version = "opset8",
    .attributes = {{"axis", 1}},
    .rule = softmax_rule,
    .kernel = floats_as(f64, softmax),
});

const Op ops::LogSoftmax({
    .name = "LogSoftmax",
    .version = "opset5",
    .attributes = {{"axis", 1}},
    .rule = softmax_rule,
    .kernel = floats_as(f64, log_softmax),
});

const Op ops::MVN({
    .name = "MVN",
    .version = "opset6",
    .min_inputs = 2,
    .max_inputs = 2,
    .attributes = {{.name = "eps", .initial = 0.0, .required = true},
                   {.name = "normalize_variance", .initial = true},
                   {.name = "eps_mode", .initial = "inside_sqrt", .choices = {"inside_sqrt", "outside_sqrt"}}},
    .shape_inputs = {1},
    .rule = along_axes_rule,
    .kernel = floats_as(f64, normalize_mean_and_variance),
});

const Op ops::LRN({
    .name = "LRN",
    .version = "opset1",
    .min_inputs = 2,
    .max_inputs = 2,
    .attributes = {{.name = "alpha", .initial = 0.0, .required = true},
                   {.name = "beta", .initial = 0.0, .required = true},
                   {.name = "bias", .initial = 1.0},
                   {.name = "size", .initial = 1, .required = true}},
    .shape_inputs = {1},
    .rule = lrn_rule,
    .kernel = floats_as(f64, normalize_local_response),
});

}  // namespace tercet

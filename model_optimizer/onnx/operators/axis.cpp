// Reductions, products and the other operators that work along axes.
#include "model_optimizer/onnx/operators.hpp"
#include "tercet/plugin/composites.hpp"
#include "tercet/plugin/einsum.hpp"
#include "tercet/plugin/numeric_ops.hpp"

namespace tercet::onnx {
namespace {

/// No axes means all of them, unless the node says that it means none. Null for none.
Value reduced_axes(const Layer& layer) {
  const Value axes = layer.optional_list("axes", 1);
  if (axes && axes.shape()[0] != 0) return axes;
  const std::int64_t rank = layer.input(0).rank();
  return layer.flag("noop_with_empty_axes") || rank == 0 ? Value{} : layer.build.integers(axis_range(0, rank));
}

Value reduce(const Layer& layer, const Op& op, Value x, bool keep_dims) {
  const Value axes = reduced_axes(layer);
  return axes ? layer.build(op, {x, axes}, {{"keep_dims", keep_dims}}) : x;
}

Value reduce(const Layer& layer, const Op& op, Value x) { return reduce(layer, op, x, layer.flag("keepdims", true)); }

template <const Op& op, const Op& on_booleans = op>
Outputs reduction(const Layer& layer) {
  const Value x = layer.input(0);
  return {reduce(layer, x.type() == boolean ? on_booleans : op, x)};
}

template <const Op& op>
Outputs norm(const Layer& layer) {
  return {reduced_axes(layer) ? reduce(layer, op, layer.input(0)) : layer.build(ops::Abs, {layer.input(0)})};
}

Outputs sum_of_squares(const Layer& layer) {
  const Value x = layer.build.widen(layer.input(0));
  return {layer.build.convert(reduce(layer, ops::ReduceSum, layer.build.multiply(x, x)), layer.input(0).type())};
}

Value as_float(const LayerBuilder& build, Value x) {
  return is_float(x.type()) ? build.widen(x) : build.convert(x, f64);
}

Outputs log_of_sum(const Layer& layer) {
  const Value sum = reduce(layer, ops::ReduceSum, as_float(layer.build, layer.input(0)));
  return {layer.build.convert(layer.build(ops::Log, {sum}), layer.input(0).type())};
}

/// The largest element is taken out first, so that no exponential overflows.
Outputs log_sum_exp(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  const Value x = as_float(build, layer.input(0));
  const Value largest = reduce(layer, ops::ReduceMax, x, true);
  const Value shift = build.select(is_finite(build, largest), largest, 0.0);
  const Value sum = reduce(layer, ops::ReduceSum, build(ops::Exp, {build.subtract(x, shift)}));
  const Value result = build.add(build(ops::Log, {sum}), build.reshape_to(shift, build.shape_of(sum)));
  return {build.convert(result, layer.input(0).type())};
}

Outputs position_of(const Layer& layer, std::string_view mode) {
  const LayerBuilder& build = layer.build;
  const Value x = layer.input(0);
  const std::int64_t axis = layer.axis(0);
  const bool last = layer.flag("select_last_index");
  Value position = build.extreme_position(last ? build.reverse(x, axis) : x, axis, mode);
  if (last) position = build.subtract(build.subtract(build.size(x, axis), 1.0), position);
  return {layer.flag("keepdims", true) ? position : build.squeeze(position, {axis})};
}

Outputs arg_max(const Layer& layer) { return position_of(layer, "max"); }
Outputs arg_min(const Layer& layer) { return position_of(layer, "min"); }

Outputs top_k(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  const Value k = layer.has("k") ? build.integer(layer.integer("k")) : build.as_scalar(layer.input(1));
  return top_elements(build, layer.input(0), k, layer.axis(-1), layer.flag("largest", true) ? "max" : "min");
}

template <const Op& op>
Outputs cumulative(const Layer& layer) {
  return {layer.build(op, {layer.input(0), layer.build.as_scalar(layer.input(1))},
                      {{"exclusive", layer.flag("exclusive")}, {"reverse", layer.flag("reverse")}})};
}

Outputs log_cumulative(const Layer& layer) {
  return {layer.build(ops::LogCumSumExp, layer.inputs(), {{"axis", layer.axis(0)}})};
}

/// Before opset 13, Softmax and its kin work on all the axes from `axis` on, as one.
template <Value (*along)(const LayerBuilder&, Value, std::int64_t)>
Outputs softmax_family(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  const Value x = layer.input(0);
  const std::int64_t axis = layer.axis(layer.opset < 13 ? 1 : -1);
  if (layer.opset >= 13 || axis == x.rank() - 1) return {along(build, x, axis)};
  return {build.reshape_to(along(build, build.flatten(x, axis), 1), build.shape_of(x))};
}

template <const Op& op>
Value op_along(const LayerBuilder& build, Value x, std::int64_t axis) {
  return build(op, {x}, {{"axis", axis}});
}

Value hardmax(const LayerBuilder& build, Value x, std::int64_t axis) {
  return build.convert(build(ops::Equal, {build.extreme_position(x, axis, "max"), build.positions(x, axis)}), x.type());
}

Outputs gemm(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  const Value a = layer.input(0);
  const Value b = layer.input(1);
  if (b.rank() != 2 || (layer.opset < 29 && a.rank() != 2)) {
    fail("it multiplies matrices, but the inputs have shapes {} and {}", to_string(a.shape()), to_string(b.shape()));
  }
  const Attributes transposes{{"transpose_a", layer.flag("transA") && a.rank() > 1},
                              {"transpose_b", layer.flag("transB")}};
  const Value product = build.scale(build(ops::MatMul, {a, b}, transposes), layer.real("alpha", 1));
  const double beta = layer.real("beta", 1);
  return {layer.optional_input(2) && beta != 0 ? build.add(product, build.scale(layer.input(2), beta)) : product};
}

Outputs einstein_sum(const Layer& layer) { return {einsum(layer.build, layer.text("equation"), layer.inputs())}; }

constexpr std::string_view reduction_attributes = "axes keepdims noop_with_empty_axes";

constexpr Operator operators[] = {
    {"ReduceSum", reduction<ops::ReduceSum>, 2, reduction_attributes},
    {"ReduceMean", reduction<ops::ReduceMean>, 2, reduction_attributes},
    {"ReduceProd", reduction<ops::ReduceProd>, 2, reduction_attributes},
    {"ReduceMax", reduction<ops::ReduceMax, ops::ReduceLogicalOr>, 2, reduction_attributes},
    {"ReduceMin", reduction<ops::ReduceMin, ops::ReduceLogicalAnd>, 2, reduction_attributes},
    {"ReduceL1", norm<ops::ReduceL1>, 2, reduction_attributes},
    {"ReduceL2", norm<ops::ReduceL2>, 2, reduction_attributes},
    {"ReduceSumSquare", sum_of_squares, 2, reduction_attributes},
    {"ReduceLogSum", log_of_sum, 2, reduction_attributes},
    {"ReduceLogSumExp", log_sum_exp, 2, reduction_attributes},
    {"ArgMax", arg_max, 1, "axis keepdims select_last_index"},
    {"ArgMin", arg_min, 1, "axis keepdims select_last_index"},
    {"TopK", top_k, 2, "axis k largest sorted"},
    {"CumSum", cumulative<ops::CumSum>, 2, "exclusive reverse"},
    {"CumProd", cumulative<ops::CumProd>, 2, "exclusive reverse"},
    {"LogCumSumExp", log_cumulative, 1, "axis"},
    {"Det", same_as<ops::Determinant>},
    {"Softmax", softmax_family<op_along<ops::Softmax>>, 1, "axis"},
    {"LogSoftmax", softmax_family<op_along<ops::LogSoftmax>>, 1, "axis"},
    {"Hardmax", softmax_family<hardmax>, 1, "axis"},
    {"MatMul", same_as<ops::MatMul>, 2},
    {"Gemm", gemm, 3, "alpha beta transA transB"},
    {"Einsum", einstein_sum, any_number, "equation"},
};

}  // namespace

Operators axis_operators() { return operators; }

}  // namespace tercet::onnx

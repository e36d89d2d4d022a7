// Ops that combine the elements along axes.
#include <algorithm>

#include "model_optimizer/tensorflow_ops/operation.hpp"
#include "tercet/plugin/composites.hpp"
#include "tercet/plugin/einsum.hpp"

namespace tercet::tensorflow {
namespace {

/// Input 1, where an axis may stand twice; all axes without it.
Ints reduced_axes(const Operation& op) {
  if (!op.has_input(1)) return axis_range(0, op.input(0).rank());
  Ints axes = op.constant_integers(1, "the axes");
  for (std::int64_t& axis : axes) axis = normalize_axis(axis, op.input(0).rank());
  std::ranges::sort(axes);
  axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
  return axes;
}

template <const Op& reduction>
Values reduce(const Operation& op) {
  return {op.build.reduce(reduction, op.input(0), reduced_axes(op), op.flag("keep_dims"))};
}

Values l2_normalize(const Operation& op) {
  const Value axes = op.build.integers(reduced_axes(op));
  return {normalize_l2(op.build, op.input(0), axes, op.real("epsilon", 1e-12), EpsilonMode::max)};
}

Values extreme_position(const Operation& op, std::string_view mode) {
  const Value x = op.input(0);
  const std::int64_t axis = normalize_axis(op.constant_integer(1, "the axis"), x.rank());
  const Value position =
      op.build.extreme_position(op.build.convert(x, x.type() == boolean ? u8 : x.type()), axis, mode);
  return {op.build.convert(op.build.squeeze(position, {axis}), op.type("output_type", i64))};
}

Values arg_max(const Operation& op) { return extreme_position(op, "max"); }
Values arg_min(const Operation& op) { return extreme_position(op, "min"); }

Values cumulative_sum(const Operation& op) {
  return {op.build(ops::CumSum, {op.input(0), op.build.integer(op.constant_integer(1, "the axis"))},
                   {{"exclusive", op.flag("exclusive")}, {"reverse", op.flag("reverse")}})};
}

template <const Op& kind>
Values softmax(const Operation& op) {
  return {op.build(kind, {op.build.scale(op.input(0), op.real("beta", 1))}, {{"axis", op.integer("axis", -1)}})};
}

Values top_k(const Operation& op) {
  const Value k = op.has_input(1) ? op.build.as_scalar(op.list(1)) : op.build.integer(op.integer("k"));
  const Values best = top_elements(op.build, op.input(0), k, -1, "max", i32);
  return {best[0], op.build.convert(best[1], op.type("index_type", i32))};
}

Values matrix_product(const Operation& op) {
  return {op.build(ops::MatMul, {op.input(0), op.input(1)},
                   {{"transpose_a", op.flag("transpose_a") || op.flag("adj_x")},
                    {"transpose_b", op.flag("transpose_b") || op.flag("adj_y")}})};
}

Values contraction(const Operation& op) {
  for (std::size_t index = 0; index < op.inputs.size(); ++index) op.input(index);
  return {einsum(op.build, op.text("equation"), op.inputs)};
}

// L2Normalize is an op only in TFLite and Keras.
constexpr OpEntry entries[] = {
    {"All", reduce<ops::ReduceLogicalAnd>},
    {"Any", reduce<ops::ReduceLogicalOr>},
    {"ArgMax", arg_max},
    {"ArgMin", arg_min},
    {"Cumsum", cumulative_sum},
    {"Einsum", contraction},
    {"EuclideanNorm", reduce<ops::ReduceL2>},
    {"L2Normalize", l2_normalize},
    {"LogSoftmax", softmax<ops::LogSoftmax>},
    {"MatMul BatchMatMul BatchMatMulV2 BatchMatMulV3", matrix_product},
    {"Max", reduce<ops::ReduceMax>},
    {"Mean", reduce<ops::ReduceMean>},
    {"Min", reduce<ops::ReduceMin>},
    {"Prod", reduce<ops::ReduceProd>},
    {"Softmax", softmax<ops::Softmax>},
    {"Sum", reduce<ops::ReduceSum>},
    {"TopK TopKV2", top_k},
};

}  // namespace

std::span<const OpEntry> axis_ops() { return entries; }

}  // namespace tercet::tensorflow

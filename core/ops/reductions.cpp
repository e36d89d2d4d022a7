// Ops that fold elements along axes: the reductions and CumSum. Floats accumulate in f64.
#include <cmath>
#include <limits>

#include "core/ops/arithmetic.hpp"
#include "core/ops/common.hpp"
#include "tercet/plugin/numeric_ops.hpp"

namespace tercet {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

PartialShape reduced_shape(const Operands& operands) {
  const std::vector<Dim> axes = integer_list(operands[1], "the axes");
  const bool keep_dims = operands.attributes.flag("keep_dims");
  PartialShape shape = operands[0].shape;
  if (axes.size() > shape.size()) fail("{} axes are given, but the input has rank {}", axes.size(), shape.size());
  if (!is_static(axes)) return PartialShape(shape.size() - (keep_dims ? 0 : axes.size()));
  constexpr Dim removed = -1;
  for (const std::int64_t axis : normalize_axes(to_shape(axes), operands[0].rank())) {
    shape[axis] = keep_dims ? 1 : removed;
  }
  std::erase(shape, removed);
  return shape;
}

/// Gives the result in any type and shape.
using Reducer = Tensor (*)(const Tensor& x, const Ints& axes);

OpDefinition reduction(std::string_view name, std::string_view version, TypeCheck check, Reducer reducer) {
  const auto rule = [=](const Operands& operands) -> Outputs {
    check(operands[0], "the input");
    return {{operands[0].type, reduced_shape(operands)}};
  };
  const auto kernel = [=](const KernelCall& call) {
    store(reducer(call.inputs[0], to_integers(call.inputs[1])), call.outputs[0]);
  };
  return {.name = name,
          .version = version,
          .min_inputs = 2,
          .max_inputs = 2,
          .attributes = {{"keep_dims", false}},
          .shape_inputs = {1},
          .rule = rule,
          .kernel = kernel};
}

Tensor widened(const Tensor& x) { return x.converted(widest_type(x.type())); }

/// For operations that lose nothing on the way. An infinite `identity` stands for the end of the type's range.
Tensor reduce_exactly(Operation operation, const Tensor& x, const Ints& axes, double identity) {
  return reduce(operation, x.converted(compute_type(operation, x.type())), axes, scalar_of(x.type(), identity));
}

Tensor sum(const Tensor& x, const Ints& axes) { return sum_along(widened(x), axes); }
Tensor mean(const Tensor& x, const Ints& axes) { return mean_along(widened(x), axes); }
Tensor all(const Tensor& x, const Ints& axes) { return reduce_exactly(Operation::bit_and, x, axes, 1); }
Tensor any(const Tensor& x, const Ints& axes) { return reduce_exactly(Operation::bit_or, x, axes, 0); }
Tensor lowest(const Tensor& x, const Ints& axes) { return reduce_exactly(Operation::minimum, x, axes, infinity); }

Tensor highest(const Tensor& x, const Ints& axes) {
  return x.type() == boolean ? any(x, axes) : reduce_exactly(Operation::maximum, x, axes, -infinity);
}

Tensor product(const Tensor& x, const Ints& axes) {
  return reduce(Operation::multiply, widened(x), axes, scalar_of(i64, 1));
}

Tensor l1_norm(const Tensor& x, const Ints& axes) {
  return sum_along(ops::Abs.evaluate({}, std::array{widened(x)}).front(), axes);
}

Tensor l2_norm(const Tensor& x, const Ints& axes) {
  const Tensor reals = x.converted(f64);
  const Tensor squares(f64, x.shape());
  combine(Operation::multiply, squares, reals, reals);
  Tensor norms = sum_along(squares, axes);
  for (double& norm : norms.data<double>()) norm = std::sqrt(norm);
  return norms;
}

Outputs cumulative_rule(const Operands& operands) {
  require_number(operands[0]);
  const Dim axis = single_integer(operands[1], "the axis");
  normalize_axis(axis.value_or(0), operands[0].rank());
  return {{operands[0].type, operands[0].shape}};
}

/// By adding or multiplying.
void accumulate(const KernelCall& call, Operation operation) {
  const Tensor x = widened(call.inputs[0]);
  const auto [outer, size, inner] = split_at(x.shape(), to_integers(call.inputs[1]).front());
  const bool reverse = call.attributes.flag("reverse");
  // Each position along the axis but the last, in the order of summing, and the one after it.
  const Shape steps{outer, size - 1, inner};
  const View previous{reverse ? (size - 1) * inner : 0, {size * inner, reverse ? -inner : inner, 1}};
  const View next{previous.offset + previous.strides[1], previous.strides};

  const bool exclusive = call.attributes.flag("exclusive");
  const Tensor sums = x.clone();
  if (exclusive) copy_elements(x.shape(), scalar_of(x.type(), operation == Operation::add ? 0 : 1), {}, sums);
  combine(operation, steps, {sums, next}, {sums, previous}, {x, exclusive ? previous : next});
  store(sums, call.outputs[0]);
}

OpDefinition cumulative(std::string_view name, std::string_view version, Operation operation) {
  return {.name = name,
          .version = version,
          .min_inputs = 2,
          .max_inputs = 2,
          .attributes = {{"exclusive", false}, {"reverse", false}},
          .shape_inputs = {1},
          .rule = cumulative_rule,
          .kernel = [operation](const KernelCall& call) { accumulate(call, operation); }};
}

}  // namespace

const Op ops::ReduceSum(reduction("ReduceSum", "opset1", require_number, sum));
const Op ops::ReduceMean(reduction("ReduceMean", "opset1", require_number, mean));
const Op ops::ReduceMax(reduction("ReduceMax", "opset1", allow_any_type, highest));
const Op ops::ReduceMin(reduction("ReduceMin", "opset1", allow_any_type, lowest));
const Op ops::ReduceProd(reduction("ReduceProd", "opset1", require_number, product));
const Op ops::ReduceL1(reduction("ReduceL1", "opset4", require_number, l1_norm));
const Op ops::ReduceL2(reduction("ReduceL2", "opset4", require_number, l2_norm));
const Op ops::ReduceLogicalAnd(reduction("ReduceLogicalAnd", "opset1", require_boolean, all));
const Op ops::ReduceLogicalOr(reduction("ReduceLogicalOr", "opset1", require_boolean, any));

const Op ops::CumSum(cumulative("CumSum", "opset3", Operation::add));
const Op ops::CumProd(cumulative("CumProd", "tercet1", Operation::multiply));

}  // namespace tercet

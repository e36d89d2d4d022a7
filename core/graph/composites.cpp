#include "tercet/plugin/composites.hpp"

#include <algorithm>
#include <cmath>

#include "tercet/plugin/axes.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/layer_builder.hpp"
#include "tercet/plugin/ops.hpp"

namespace tercet {
namespace {

/// The type in which sums and quotients of `type` are safe from overflow.
ElementType working_type(ElementType type) { return type == f64 ? f64 : f32; }

Value slice_between(const Builder& build, Value x, std::int64_t axis, Value start, Value stop) {
  return build(ops::Slice, {x, start, stop, build.integers({1}), build.integers({axis})});
}

void check_part_count(std::int64_t count) {
  if (count < 1 || count > max_split_parts) fail("it has {} parts, but must have 1 to {}", count, max_split_parts);
}

std::vector<Value> split_by_constants(const Builder& build, Value x, std::int64_t axis, const Ints& lengths) {
  const auto open_parts = std::ranges::count(lengths, -1);
  if (open_parts > 1 || std::ranges::min(lengths) < -1) fail("{} are not lengths of parts", to_string(lengths));
  Dim total = 0;
  for (const std::int64_t length : lengths) total = total + std::max<std::int64_t>(length, 0);
  const Dim size = x.shape()[axis];
  if (open_parts == 0 ? !compatible(size, total) : size.value_or(INT64_MAX) < total.value()) {
    fail("lengths {} do not add up to {}, the size of axis {}", to_string(lengths), size.value(), axis);
  }

  // The parts after the open one are counted from the end.
  std::vector<Value> parts;
  std::int64_t done = 0;
  bool from_end = false;
  const auto position = [&] { return !from_end ? done : done == total ? INT64_MAX : done - total.value(); };
  for (const std::int64_t length : lengths) {
    const std::int64_t start = position();
    from_end = from_end || length == -1;
    done += std::max<std::int64_t>(length, 0);
    parts.push_back(build.slice(x, axis, start, position()));
  }
  return parts;
}

}  // namespace

Value batch_norm(const Builder& build, Value x, Value scale, Value bias, Value mean, Value variance, double epsilon) {
  if (x.rank() < 2) fail("the input needs a batch and channels, but has shape {}", to_string(x.shape()));
  const ElementType type = working_type(x.type());
  for (Value* list : {&scale, &bias, &mean, &variance}) {
    if (!compatible(list->shape(), {x.shape()[1]})) {
      fail("statistics of shape {} do not fit an input of shape {}", to_string(list->shape()), to_string(x.shape()));
    }
    *list = build.convert(*list, type);
  }
  const Value deviation = build(ops::Sqrt, {build(ops::Add, {variance, build.scalar(type, epsilon)})});
  const Value factor = build(ops::Divide, {scale, deviation});
  const Value shift = build(ops::Subtract, {bias, build(ops::Multiply, {mean, factor})});

  const LayerBuilder steps(build);
  const auto per_channel = [&](Value list) { return steps.per_channel(build.convert(list, x.type()), x.rank()); };
  return build(ops::Add, {build(ops::Multiply, {x, per_channel(factor)}), per_channel(shift)});
}

Value hard_sigmoid(const Builder& build, Value x, double alpha, double beta) {
  if (std::abs(alpha * 6 - 1) < 1e-7 && beta == 0.5) return build(ops::HSigmoid, {x});
  const Value scaled = build(ops::Multiply, {x, build.scalar(x.type(), alpha)});
  return build(ops::Clamp, {build(ops::Add, {scaled, build.scalar(x.type(), beta)})}, {{"min", 0.0}, {"max", 1.0}});
}

Value selu(const Builder& build, Value x, double alpha, double lambda) {
  return build(ops::Multiply, {build(ops::Elu, {x}, {{"alpha", alpha}}), build.scalar(x.type(), lambda)});
}

Value is_finite(const Builder& build, Value x) {
  return build(ops::LogicalNot, {build(ops::LogicalOr, {build(ops::IsInf, {x}), build(ops::IsNaN, {x})})});
}

Value normalize_l2(const Builder& build, Value x, Value axes, double epsilon, EpsilonMode mode) {
  const Value wide = build.convert(x, working_type(x.type()));
  Value sum = build(ops::ReduceSum, {build(ops::Multiply, {wide, wide}), axes}, {{"keep_dims", true}});
  if (epsilon != 0) {
    sum = build(mode == EpsilonMode::add ? ops::Add : ops::Maximum, {sum, build.scalar(wide.type(), epsilon)});
  }
  return build.convert(build(ops::Divide, {wide, build(ops::Sqrt, {sum})}), x.type());
}

std::vector<Value> split_equally(const Builder& build, Value x, std::int64_t axis, std::int64_t count) {
  check_part_count(count);
  const Value padded = build(ops::Add, {build.sizes(x, {axis}), build.integers({count - 1})});
  const Value length = build(ops::Divide, {padded, build.integers({count})});
  std::vector<Value> parts;
  Value start = build.integers({0});
  for (std::int64_t part = 1; part <= count; ++part) {
    const Value stop = build(ops::Multiply, {length, build.integers({part})});
    parts.push_back(slice_between(build, x, axis, start, stop));
    start = stop;
  }
  return parts;
}

std::vector<Value> split_by_lengths(const Builder& build, Value x, std::int64_t axis, Value lengths) {
  if (!is_integer(lengths.type()) || lengths.rank() != 1 || !lengths.shape()[0].known()) {
    fail("the lengths must be a list of integers of known length, but are {} {}", to_string(lengths.type()),
         to_string(lengths.shape()));
  }
  const std::int64_t count = lengths.shape()[0].value();
  check_part_count(count);
  axis = normalize_axis(axis, x.rank());
  if (lengths.node->is(ops::Constant)) return split_by_constants(build, x, axis, to_integers(lengths.known()));

  // The sum counts the open part's -1, so adding the difference to that -1 gives what is left.
  const Value given = build.convert(lengths, i64);
  const Value zero = build.integers({0});
  const Value missing = build(ops::Subtract, {build.sizes(x, {axis}), build(ops::ReduceSum, {given, zero})});
  const Value closed = build(ops::Select, {build(ops::Less, {given, zero}), build(ops::Add, {given, missing}), given});
  std::vector<Value> parts;
  Value start = zero;
  for (std::int64_t part = 0; part < count; ++part) {
    const Value stop = build(ops::Add, {start, build.slice(closed, 0, part, part + 1)});
    parts.push_back(slice_between(build, x, axis, start, stop));
    start = stop;
  }
  return parts;
}

Value one_hot(const Builder& build, Value indices, Value depth, Value on, Value off, std::int64_t axis) {
  const LayerBuilder steps(build);
  const std::int64_t rank = indices.rank() + 1;
  axis = normalize_axis(axis, rank);
  const Value classes = steps.count_to(steps.as_scalar(build.convert(depth, i64)));
  const Value hit = build(ops::Equal, {build.unsqueeze(build.convert(indices, i64), {axis}),
                                       build.unsqueeze(classes, axis_range(1, rank - axis))});
  return steps.select(hit, steps.as_scalar(on), steps.as_scalar(off));
}

}  // namespace tercet

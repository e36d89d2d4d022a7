#include "model_optimizer/common/along_axes.hpp"

#include <algorithm>

#include "tercet/plugin/composites.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet {

std::int64_t known_size(Value x, std::int64_t axis) {
  const Dim size = x.shape()[normalize_axis(axis, x.rank())];
  if (!size.known()) {
    fail("it needs the size of axis {} of its input {}; give the model's input that size with --input", axis,
         to_string(x.shape()));
  }
  return size.value();
}

std::int64_t known_volume(Value x, std::int64_t axis) {
  std::int64_t volume = 1;
  for (; axis < x.rank(); ++axis) volume *= known_size(x, axis);
  return volume;
}

Value move_axis(const Builder& build, Value x, std::int64_t from, std::int64_t to) {
  if (from == to) return x;
  Ints order = axis_range(0, x.rank());
  order.erase(order.begin() + normalize_axis(from, x.rank()));
  order.insert(order.begin() + normalize_axis(to, x.rank()), normalize_axis(from, x.rank()));
  return build.transpose(x, order);
}

Value swap_axes(const Builder& build, Value x, std::int64_t first, std::int64_t second) {
  if (first == second) return x;
  Ints order = axis_range(0, x.rank());
  std::swap(order[normalize_axis(first, x.rank())], order[normalize_axis(second, x.rank())]);
  return build.transpose(x, order);
}

Ints reversed_axes(std::int64_t rank) {
  Ints order = axis_range(0, rank);
  std::ranges::reverse(order);
  return order;
}

Value merge_batch_and_steps(const LayerBuilder& build, Value x) {
  return build.reshape_to(x, build.concat({build.volume(x, {0, 1}), build.sizes(x, axis_range(2, x.rank()))}, 0));
}

Value split_batch_and_steps(const LayerBuilder& build, Value x, Value like) {
  return build.reshape_to(x, build.concat({build.sizes(like, {0, 1}), build.sizes(x, axis_range(1, x.rank()))}, 0));
}

Value stack_along(const Builder& build, Values parts, std::int64_t axis) {
  for (Value& part : parts) part = build.unsqueeze(part, {axis});
  return build.concat(std::move(parts), axis);
}

Values split_evenly(const Builder& build, Value x, std::int64_t axis, std::int64_t count) {
  axis = normalize_axis(axis, x.rank());
  if (count < 1 || x.shape()[axis].value_or(0) % count != 0) {
    fail("axis {} of shape {} does not divide into {} parts", axis, to_string(x.shape()), count);
  }
  return split_equally(build, x, axis, count);
}

Value stride_over(const LayerBuilder& build, Value x, std::int64_t axis, std::int64_t start, std::int64_t stop,
                  std::int64_t step) {
  if (start == 0 && stop == INT64_MAX && step == 1) return x;
  return build(ops::Slice,
               {x, build.integers({start}), build.integers({stop}), build.integers({step}), build.integers({axis})});
}

Value crop(const LayerBuilder& build, Value x, const Ints& axes, Value offsets, Value sizes) {
  if (sizes.shape() != PartialShape{std::ssize(axes)}) fail("it needs a size for each of {} axes", axes.size());
  const Value ones = build.integers(Ints(axes.size(), 1));
  const Value part = build(ops::Slice, {x, offsets, build.add(offsets, sizes), ones, build.integers(axes)});
  const PartialShape wanted = sizes.info().elements();
  for (std::size_t index = 0; index < axes.size(); ++index) {
    if (!compatible(part.shape()[axes[index]], wanted[index])) {
      fail("a part of sizes {} at offsets {} is not within its input {}", to_string(wanted),
           to_string(offsets.info().elements()), to_string(x.shape()));
    }
  }
  return part;
}

Value pad_with(const LayerBuilder& build, Value x, const Ints& before, const Ints& after, double value) {
  if (before == Ints(before.size()) && after == before) return x;
  return build(ops::Pad, {x, build.integers(before), build.integers(after), build.scalar(x.type(), value)},
               {{"pad_mode", "constant"}});
}

Value pad_to_size(const LayerBuilder& build, Value x, std::int64_t axis, Value size, double value) {
  axis = normalize_axis(axis, x.rank());
  const Value wanted = build.reshape(build.convert(size, i64), {1});
  const Value lacking = build.apply(ops::Maximum, build.subtract(wanted, build.sizes(x, {axis})), 0.0);
  const Value after = build.concat({build.integers(Ints(axis)), lacking, build.integers(Ints(x.rank() - 1 - axis))}, 0);
  return build(ops::Pad, {x, build.integers(Ints(x.rank())), after, build.scalar(x.type(), value)},
               {{"pad_mode", "constant"}});
}

Value standardize(const Builder& build, Value x, const Ints& axes, double epsilon, const char* epsilon_mode) {
  return build(ops::MVN, {x, build.integers(axes)},
               {{"eps", epsilon}, {"normalize_variance", true}, {"eps_mode", epsilon_mode}});
}

Value softmax_from(const LayerBuilder& build, Value x, std::int64_t axis) {
  if (normalize_axis(axis, x.rank()) == x.rank() - 1) return build(ops::Softmax, {x}, {{"axis", axis}});
  return build.reshape_to(build(ops::Softmax, {build.flatten(x, axis)}), build.shape_of(x));
}

Values top_elements(const Builder& build, Value x, Value count, std::int64_t axis, const char* mode,
                    ElementType position_type) {
  const Node& node = build.node(
      ops::TopK, {x, count},
      {{"axis", axis}, {"mode", mode}, {"sort", "value"}, {"stable", true}, {"index_element_type", position_type}});
  return {node.output(0), node.output(1)};
}

/// The reset gate scales the last block of the state's bias, which therefore stays apart.
Value gru_biases(const LayerBuilder& build, Value on_input, Value on_state, std::int64_t units) {
  const auto candidate = [&](Value bias) { return build.slice(bias, -1, 2 * units, 3 * units); };
  return build.concat(
      {build.slice(build.add(on_input, on_state), -1, 0, 2 * units), candidate(on_input), candidate(on_state)}, -1);
}

}  // namespace tercet

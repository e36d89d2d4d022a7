#pragma once

#include <string_view>
#include <vector>

#include "tercet/plugin/layer_builder.hpp"

// Steps that several formats have, and that work along axes. An axis may be negative.
namespace tercet {

using Values = std::vector<Value>;

/// The size of an axis on which the shape of weights depends. Throws if it is unknown.
std::int64_t known_size(Value x, std::int64_t axis);
/// The product of such sizes from `axis` on.
std::int64_t known_volume(Value x, std::int64_t axis);

/// `x` with axis `from` moved to the place `to`.
Value move_axis(const Builder& build, Value x, std::int64_t from, std::int64_t to);
Value swap_axes(const Builder& build, Value x, std::int64_t first, std::int64_t second);
/// rank - 1, ... 1, 0: the order of a transpose that names none.
Ints reversed_axes(std::int64_t rank);
/// The first two axes of `x` as one.
Value merge_batch_and_steps(const LayerBuilder& build, Value x);
/// Undoes that, with the batch and the steps of `like`.
Value split_batch_and_steps(const LayerBuilder& build, Value x, Value like);

/// Joins the parts along a new axis.
Value stack_along(const Builder& build, Values parts, std::int64_t axis);
/// Throws if the axis is known not to divide.
Values split_evenly(const Builder& build, Value x, std::int64_t axis, std::int64_t count);
/// x[start:stop:step] along one axis, as in Python.
Value stride_over(const LayerBuilder& build, Value x, std::int64_t axis, std::int64_t start, std::int64_t stop,
                  std::int64_t step);
/// The part of `x` at `offsets` that has `sizes` along `axes`. Throws if it is known to reach outside.
Value crop(const LayerBuilder& build, Value x, const Ints& axes, Value offsets, Value sizes);
Value pad_with(const LayerBuilder& build, Value x, const Ints& before, const Ints& after, double value);
/// Appends `value` along an axis that is shorter than `size`, an integer with one element.
Value pad_to_size(const LayerBuilder& build, Value x, std::int64_t axis, Value size, double value = 0);

/// (x - mean) / sqrt(variance + epsilon) over `axes`, or with "outside_sqrt" / (deviation + epsilon).
Value standardize(const Builder& build, Value x, const Ints& axes, double epsilon,
                  const char* epsilon_mode = "inside_sqrt");
/// Softmax over all axes from `axis` on together.
Value softmax_from(const LayerBuilder& build, Value x, std::int64_t axis);
/// The `count` largest ("max") or smallest ("min") elements in order, and their positions. Ties keep their order.
Values top_elements(const Builder& build, Value x, Value count, std::int64_t axis, const char* mode = "max",
                    ElementType position_type = i64);

/// GRUSequence's biases for linear_before_reset, from those on the input and on the state, each [..., 3 * units].
Value gru_biases(const LayerBuilder& build, Value on_input, Value on_state, std::int64_t units);

}  // namespace tercet

// Ops that find elements and give their indices.
#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "core/ops/arithmetic.hpp"
#include "core/ops/common.hpp"
#include "tercet/plugin/numeric_ops.hpp"

namespace tercet {
namespace {

Outputs top_k_rule(const Operands& operands) {
  PartialShape shape = operands[0].shape;
  Dim& size = shape[normalize_axis(operands.attributes.integer("axis"), operands[0].rank())];
  const Dim k = single_integer(operands[1], "k");
  if (k.value_or(0) < 0) fail("k must not be negative, but is {}", k.value());
  if (size.known() && k.value_or(0) > size.value()) {
    fail("k is {}, but the axis has only {} elements", k.value(), size.value());
  }
  size = k;
  return {{operands[0].type, shape}, {index_type(operands.attributes, "index_element_type"), shape}};
}

/// Unsigned integers in the order of the elements. NaN is above every number, and the two zeros are equal.
Tensor order_keys(const Tensor& x) {
  constexpr std::uint64_t sign_bit = std::uint64_t{1} << 63U;
  Tensor wide = x.converted(widest_type(x.type()));
  if (wide.type() == u64) return wide;
  Tensor keys = Tensor::copy_of(u64, x.shape(), wide.bytes().data());
  const bool floats = wide.type() == f64;
  for (std::uint64_t& key : keys.data<std::uint64_t>()) {
    if (floats && std::isnan(std::bit_cast<double>(key))) {
      key = UINT64_MAX;
    } else {
      // A float is a sign and a magnitude; an integer is in two's complement.
      key = floats && key >= sign_bit ? sign_bit - (key - sign_bit) : key ^ sign_bit;
    }
  }
  return keys;
}

void top_k(const KernelCall& call) {
  const Tensor& x = call.inputs[0];
  const std::int64_t axis = call.attributes.integer("axis");
  const auto [outer, size, inner] = split_at(x.shape(), axis);
  const std::int64_t k = split_at(call.outputs[0].shape(), axis).size;
  const std::uint64_t flip = call.attributes.text("mode") == "max" ? UINT64_MAX : 0;
  const bool by_index = call.attributes.text("sort") == "index";

  const Tensor keys = order_keys(x);
  const Tensor indices(i64, call.outputs[0].shape());
  using Candidate = std::pair<std::uint64_t, std::int64_t>;
  std::vector<Candidate> line(size);
  for (std::int64_t block = 0; block < outer; ++block) {
    for (std::int64_t lane = 0; lane < inner; ++lane) {
      const std::uint64_t* const source = elements_of<std::uint64_t>(keys) + block * size * inner + lane;
      for (std::int64_t i = 0; i < size; ++i) line[i] = {source[i * inner] ^ flip, i};
      std::partial_sort(line.begin(), line.begin() + k, line.end());
      if (by_index) std::ranges::sort(line.begin(), line.begin() + k, {}, &Candidate::second);
      std::int64_t* const target = elements_of<std::int64_t>(indices) + block * k * inner + lane;
      for (std::int64_t i = 0; i < k; ++i) target[i * inner] = line[i].second;
    }
  }
  ops::GatherElements.kernel({{{"axis", axis}}, std::array{x, indices}, call.outputs.first(1)});
  store(indices, call.outputs[1]);
}

/// A scalar counts as a list of one.
Shape searched_shape(const Tensor& x) { return x.shape().empty() ? Shape{1} : x.shape(); }

Outputs non_zero_rule(const Operands& operands) {
  return {{index_type(operands.attributes, "output_type"), {std::max<std::int64_t>(operands[0].rank(), 1), Dim()}}};
}

void non_zero(const KernelCall& call) {
  const Tensor flags = call.inputs[0].converted(boolean);
  const Shape shape = searched_shape(flags);
  const std::int64_t count = std::ssize(flags.bytes()) - std::ranges::count(flags.bytes(), std::byte{0});
  const Tensor indices(i64, {std::ssize(shape), count});
  const Shape lines(shape.begin(), shape.end() - 1);
  std::int64_t* const rows = elements_of<std::int64_t>(indices);
  std::int64_t* const last_row = rows + std::ssize(lines) * count;
  const std::byte* flag = flags.bytes().data();
  Ints line(lines.size());
  for (std::int64_t found = 0; found < count; next_index(line, lines)) {
    const std::int64_t first = found;
    // Every place is written, and kept or not, since a branch on the flags cannot be predicted.
    for (std::int64_t place = 0, end = shape.back(); place < end && found < count; ++place) {
      last_row[found] = place;
      found += static_cast<std::int64_t>(*flag++ != std::byte{0});
    }
    for (std::size_t axis = 0; axis < line.size(); ++axis)
      std::fill_n(rows + axis * count + first, found - first, line[axis]);
  }
  call.outputs[0] = indices.converted(call.attributes.type("output_type"));
}

Outputs unique_rule(const Operands& operands) {
  PartialShape shape{element_count(operands[0].shape)};
  std::int64_t axis = 0;
  if (operands.size() == 2) {
    require_one_element(operands[1], "the axis");
    shape = operands[0].shape;
    axis = normalize_axis(constant_integers(operands[1], "the axis").front(), operands[0].rank());
  }
  const Dim size = std::exchange(shape[axis], Dim());
  const ElementType indices = index_type(operands.attributes, "index_element_type");
  return {{operands[0].type, shape},
          {indices, {Dim()}},
          {indices, {size}},
          {index_type(operands.attributes, "count_element_type"), {Dim()}}};
}

/// For each position on the axis, the first whose slice is equal; and those first ones, in the order of their slices.
std::pair<Ints, Ints> find_equal_slices(const Tensor& x, std::int64_t axis) {
  const AxisSplit split = split_at(x.shape(), axis);
  const std::int64_t length = split.outer * split.inner;
  const Tensor keys(u64, {split.size, length});
  copy_elements({split.size, split.outer, split.inner}, order_keys(x), {0, {split.inner, split.size * split.inner, 1}},
                keys);
  const auto is_before = [&](std::int64_t a, std::int64_t b) {
    const std::span<const std::uint64_t> all = keys.data<std::uint64_t>();
    return std::ranges::lexicographical_compare(all.subspan(a * length, length), all.subspan(b * length, length));
  };
  Ints order = axis_range(0, split.size);
  std::ranges::stable_sort(order, is_before);
  Ints firsts;
  Ints first_of(split.size);
  for (const std::int64_t position : order) {
    if (firsts.empty() || is_before(firsts.back(), position)) firsts.push_back(position);
    first_of[position] = firsts.back();
  }
  return {first_of, firsts};
}

void unique(const KernelCall& call) {
  const bool has_axis = call.inputs.size() == 2;
  const Tensor x = has_axis ? call.inputs[0] : call.inputs[0].reshaped({element_count(call.inputs[0].shape())});
  const std::int64_t axis = has_axis ? to_integers(call.inputs[1]).front() : 0;
  auto [inverse, firsts] = find_equal_slices(x, axis);
  if (!call.attributes.flag("sorted")) std::ranges::sort(firsts);
  Ints place_of_first(inverse.size());
  for (std::int64_t place = 0; place < std::ssize(firsts); ++place) place_of_first[firsts[place]] = place;
  Ints counts(firsts.size());
  for (std::int64_t& entry : inverse) ++counts[entry = place_of_first[entry]];

  const auto list = [&](const Ints& items, std::string_view type) {
    return Tensor::copy_of(i64, {std::ssize(items)}, items.data()).converted(call.attributes.type(type));
  };
  call.outputs[1] = list(firsts, "index_element_type");
  call.outputs[2] = list(inverse, "index_element_type");
  call.outputs[3] = list(counts, "count_element_type");
  const std::array operands{x, call.outputs[1], Tensor::copy_of(i64, {}, &axis)};
  call.outputs[0] = ops::Gather.evaluate(ops::Gather.complete({}), operands).front();
}

}  // namespace

const Op ops::TopK({
    .name = "TopK",
    .version = "opset11",
    .min_inputs = 2,
    .max_inputs = 2,
    .attributes = {{.name = "axis", .initial = 0, .required = true},
                   {.name = "mode", .initial = "max", .required = true, .choices = {"max", "min"}},
                   {.name = "sort", .initial = "value", .choices = {"value", "index", "none"}},
                   {.name = "index_element_type", .initial = i32},
                   {.name = "stable", .initial = false}},
    .shape_inputs = {1},
    .rule = top_k_rule,
    .kernel = top_k,
});

const Op ops::NonZero({
    .name = "NonZero",
    .version = "opset3",
    .attributes = {{"output_type", i64}},
    .sized_by_data = true,
    .rule = non_zero_rule,
    .kernel = non_zero,
});

const Op ops::Unique({
    .name = "Unique",
    .version = "opset10",
    .max_inputs = 2,
    .attributes = {{"sorted", true}, {"index_element_type", i64}, {"count_element_type", i64}},
    .sized_by_data = true,
    .rule = unique_rule,
    .kernel = unique,
});

}  // namespace tercet

// Convolutions as products: a batch for each group, a row for each pixel, and the taps' channels as the depth.
#include <algorithm>

#include "plugins/gpu/layers/product.hpp"

namespace tercet::gpu {
namespace {

/// With fewer channels, Winograd's transforms cost more than its product saves.
constexpr Index min_winograd_channels = 16;

bool is_grouped(const Op& op) { return &op == &ops::GroupConvolution || &op == &ops::GroupConvolutionBackpropData; }

/// The weights' shape with an axis of groups, whether or not the op has one.
Shape grouped_shape(const Op& op, Shape weights) {
  if (!is_grouped(op)) weights.insert(weights.begin(), 1);
  return weights;
}

/// Whether each group is known to be one channel in and one out.
bool is_depthwise(const Node& node) {
  const PartialShape& weights = node.inputs[1].shape();
  return is_grouped(*node.op) && weights[1] == 1 && weights[2] == 1;
}

bool suits_winograd(const Draft& draft, const Shape& weights) {
  const Node& node = draft.node;
  const auto all_one = [&](std::string_view name) {
    return std::ranges::all_of(node.attributes.integers(name), [](Index step) { return step == 1; });
  };
  return draft.compilation.stored == f32 && node.inputs[1].known() && weights.size() == 5 && weights[0] == 1 &&
         std::min(weights[1], weights[2]) >= min_winograd_channels && weights[3] == 3 && weights[4] == 3 &&
         all_one("strides") && all_one("dilations");
}

/// The input as [group, image, spatial axes..., channel].
View grouped_pixels(const View& x, Index groups) {
  Shape split = x.shape;
  split[1] /= groups;
  split.insert(split.begin() + 1, groups);
  Order order = axis_range(1, std::ssize(split));
  order[1] = 0;
  order.push_back(2);
  return x.reshaped(split).value().transposed(order);
}

void plan_convolution(Planner& planner, const Product& product, const View& weights) {
  const Index groups = weights.shape[0];
  const View x = planner.in_chunks(grouped_pixels(planner.input(0), groups), product.type(), product.chunk());
  const Axes axes = Axes::of(channels_last(planner.output_shape().size()));
  const Target target = planner.target(axes);
  const View first_group{
      x.address, x.type, {x.shape.begin() + 1, x.shape.end()}, {x.strides.begin() + 1, x.strides.end()}};
  const int depth = to_int(weights.size(axis_range(2, weights.rank())));
  const ProductSizes sizes{
      .batches = to_int(groups),
      .rows = target.result.rows,
      .columns = to_int(weights.shape[1]),
      .depth = depth,
      .b_row_stride = depth,
      .batch_columns = to_int(weights.shape[1]),
      .channels = divisor(x.shape.back()),
      .window = window_sizes(resolve_window(*planner.layer().op, planner.operands()), first_group)};
  product.plan(planner, {sizes, planner.bind(x, {{0}}), planner.bind(weights, {{0}}), planner.macs()}, target);
}

/// Multiplies each pixel by the weights of every tap, which are [taps..., group, out, in].
View multiply_taps(Planner& planner, const Product& product, const View& given_weights) {
  const Shape shape(given_weights.shape.end() - 3, given_weights.shape.end());
  const Index groups = shape[0];
  const Index taps = given_weights.size(axis_range(0, given_weights.rank() - 3));
  View x = grouped_pixels(planner.input(0), groups);
  const Ints pixel_axes = axis_range(1, x.rank() - 1);
  x = product_operand(planner, product, x, pixel_axes);

  // One group's taps are only more columns. Several groups make a batch for each tap of each.
  const Index batched_taps = groups == 1 ? 1 : taps;
  const Index columns = taps / batched_taps * shape[1];
  const View weights = given_weights.reshaped({batched_taps, groups, columns, shape[2]}).value();
  const View batches{x.address, x.type, {batched_taps, groups, x.size(pixel_axes) * shape[2]}, {0, x.strides[0], 1}};
  Shape product_shape(x.shape.begin() + 1, x.shape.end());
  product_shape.back() = taps * groups * shape[1];
  const Order order = row_major(product_shape.size());
  View products = planner.temporary(f32, product_shape, order);
  const ProductSizes sizes{.batches = to_int(batched_taps * groups),
                           .rows = to_int(x.size(pixel_axes)),
                           .columns = to_int(columns),
                           .depth = to_int(shape[2]),
                           .a_row_stride = to_int(x.merged_stride(pixel_axes).value_or(0)),
                           .b_row_stride = to_int(shape[2]),
                           .batch_columns = to_int(columns)};
  product.plan(planner, {sizes, planner.bind(batches, {{0, 1}}), planner.bind(weights, {{0, 1}}), planner.macs()},
               Planner::plain_target(products, Axes::of(order)));
  return products;
}

}  // namespace

PlanFunction compile_convolution(Draft& draft) {
  const Node& node = draft.node;
  if (is_depthwise(node)) return compile_depthwise(draft, false);
  const Shape weights = grouped_shape(*node.op, guessed(node.inputs[1].shape()));
  const Shape output = guessed(node.output().shape());
  Problem problem{weights[0], output[0] * element_count(std::span(output).subspan(2)), weights[1],
                  element_count(std::span(weights).subspan(2))};
  if (suits_winograd(draft, weights)) {
    const Index tiles = output[0] * ceil_div(output[2], 4) * ceil_div(output[3], 4);
    if (36 * tiles * round_up(std::max(weights[1], weights[2]), 4) <= max_tensor_elements)
      problem.winograd_tiles = tiles;
  }
  Product product(draft, problem, output.size() == 5 ? 3 : 2);
  if (product.winograd()) return compile_winograd(draft, std::move(product));
  product.prepare(draft, draft.layer.chain);
  const ProductWeights packed(draft, product.type(), product.chunk(), [op = node.op](const View& view) {
    const View grouped = view.reshaped(grouped_shape(*op, view.shape)).value();
    return grouped.transposed(with_innermost(row_major(grouped.rank()), {2}));
  });
  return [=](Planner& planner) { plan_convolution(planner, product, packed.view(planner)); };
}

PlanFunction compile_transposed_convolution(Draft& draft) {
  const Node& node = draft.node;
  if (is_depthwise(node)) return compile_depthwise(draft, true);
  const Shape weights = grouped_shape(*node.op, guessed(node.inputs[1].shape()));
  const Shape input = guessed(node.inputs[0].shape());
  const Index taps = element_count(std::span(weights).subspan(3));
  const Index batched_taps = weights[0] == 1 ? 1 : taps;
  const Index pixels = input[0] * element_count(std::span(input).subspan(2));
  Product product(draft, {batched_taps * weights[0], pixels, taps / batched_taps * weights[2], weights[1]}, 0);
  product.prepare(draft, no_links());
  const ProductWeights packed(draft, product.type(), product.chunk(), [op = node.op](const View& view) {
    const View grouped = view.reshaped(grouped_shape(*op, view.shape)).value();
    Order order = axis_range(3, grouped.rank());
    order.insert(order.end(), {0, 2, 1});
    return grouped.transposed(order);
  });
  const auto add_up = compile_overlap(draft);
  return [=](Planner& planner) { add_up(planner, multiply_taps(planner, product, packed.view(planner))); };
}

}  // namespace tercet::gpu

// Pools, reductions over rows and columns, and LRN.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "plugins/fpga_dla/compiler/lowering/fusion.hpp"
#include "plugins/fpga_dla/compiler/lowering/rules.hpp"
#include "tercet/plugin/axes.hpp"
#include "tercet/plugin/ops.hpp"

namespace tercet::fpga {
namespace {

enum class Reduction : std::uint8_t { maximum, mean, sum };

/// Appends a writer of y that takes the maximum of each window, or `weight` times its sum.
void add_window(SweepBuilder& builder, const FeatureMap& x, const Axis& rows, const Axis& columns,
                std::optional<double> weight, FeatureMap& y) {
  Sweep sweep = builder.copy_sweep(x, y);
  sweep.rows = rows;
  sweep.columns = columns;
  if (weight) {
    sweep.mode = Mode::depthwise;
    sweep.kernel = {.rows = rows.taps, .columns = columns.taps};
    for (OutputLane& lane : sweep.output_lanes) lane.scale = *weight;
  }
  builder.add(std::move(sweep), y);
}

/// Reduces whole axes, a small window at a time, so that their size has no limit.
FeatureMap reduce(SweepBuilder& builder, FeatureMap x, Reduction reduction, bool over_rows, bool over_columns) {
  const double column_weight = reduction == Reduction::mean ? 1.0 / static_cast<double>(x.view.width) : 1;
  if (over_columns) {
    try_pool_columns(builder, x, reduction == Reduction::maximum ? Pool::maximum : Pool::sum, x.view.width,
                     column_weight);
  }
  const std::int64_t most_taps =
      std::min<std::int64_t>(8, static_cast<std::int64_t>(std::sqrt(longest_sum(builder.architecture))));
  const auto window_over = [&](std::int64_t size, bool reduces) {
    const std::int64_t taps = reduces ? std::min(size, most_taps) : 1;
    return Axis{.count = ceil_div(size, taps), .stride = taps, .taps = taps};
  };
  while ((over_rows && x.view.height > 1) || (over_columns && x.view.width > 1)) {
    const Axis rows = window_over(x.view.height, over_rows);
    const Axis columns = window_over(x.view.width, over_columns);
    // Over all rounds, these multiply to one over the number of elements.
    const double share =
        static_cast<double>(rows.count * columns.count) / static_cast<double>(x.view.height * x.view.width);
    std::optional<double> weight;
    if (reduction != Reduction::maximum) weight = reduction == Reduction::mean ? share : 1;
    FeatureMap y = builder.create({x.images, x.channels, rows.count, columns.count}, x.lanes);
    add_window(builder, x, rows, columns, weight, y);
    x = std::move(y);
  }
  return x;
}

Ints reduced_axes(const Node& node) {
  return normalize_axes(to_integers(node.inputs[1].known()), node.inputs[0].rank());
}

std::string reduction_refusal(const Architecture&, const Node& node) {
  if (!node.inputs[1].known()) return "its axes must be constant";
  const bool is_spatial = std::ranges::all_of(reduced_axes(node), [](std::int64_t axis) { return axis >= 2; });
  return is_spatial ? "" : "the overlay reduces only over rows and columns";
}

Held lower_reduction(Lowering& lowering, const Node& node) {
  const Ints axes = reduced_axes(node);
  const std::int64_t rank = node.inputs[0].rank();
  const Reduction kind = node.is(ops::ReduceMax)   ? Reduction::maximum
                         : node.is(ops::ReduceSum) ? Reduction::sum
                                                   : Reduction::mean;
  return Held::of(reduce(lowering, lowering.features(node.inputs[0]), kind,
                         rank == 4 && std::ranges::count(axes, 2) > 0, std::ranges::count(axes, rank - 1) > 0));
}

bool is_global(const Node& node, const Window& window) {
  const Ints none{0, 0};
  return is_static(PartialShape(node.inputs[0].shape().begin() + 2, node.inputs[0].shape().end())) &&
         window.kernel == window.input && window.pads_begin == none && window.output == Ints{1, 1} &&
         window.dilations == Ints{1, 1};
}

/// The maximum of no elements is minus infinity.
bool may_have_empty_window(const Node& node, const Window& window, std::size_t axis) {
  const PartialShape& shape = node.inputs[0].shape();
  if (shape.size() + axis > 3 && !shape[shape.size() - 2 + axis].known()) {
    const std::int64_t beyond = node.attributes.text("rounding_type") == "ceil" ? window.strides[axis] - 1 : 0;
    return window.dilations[axis] > 1 ||
           std::max(window.pads_begin[axis], window.pads_end[axis] + beyond) >= window.kernel[axis];
  }
  // Only windows that start before the input, or the last one, can miss it.
  const std::int64_t last = window.output[axis] - 1;
  const auto is_empty = [&](std::int64_t position) {
    const TapRange taps = window.taps_at(axis, position);
    return taps.first >= taps.end;
  };
  return is_empty(last) || std::ranges::any_of(axis_range(0, std::min(last, window.pads_begin[axis])), is_empty);
}

std::string pool_refusal(const Architecture& architecture, const Node& node) {
  if (std::string reason = window_refusal(node); !reason.empty()) return reason;
  const Window window = planar_window(node);
  if (is_global(node, window)) return "";
  const std::int64_t words = axis_of(window, 0).span() * axis_of(window, 1).span();
  if (node.is(ops::AvgPool)) return sum_refusal(architecture, window.kernel[0] * window.kernel[1], words);
  if (may_have_empty_window(node, window, 0) || may_have_empty_window(node, window, 1)) {
    return "a window may lie wholly outside the input";
  }
  const std::int64_t most = std::min(architecture.buffer_words / 2, (1 << Compute::tap_rows_bits) - 1);
  return words <= most ? "" : fmt::format("its window spans {} positions, and this image takes {}", words, most);
}

/// A run of outputs whose windows an average divides by the same number.
struct EvenRun {
  Axis axis;
  std::int64_t divisor;
};

std::vector<EvenRun> even_runs(const Window& window, std::size_t axis, bool exclude_pad) {
  std::vector<EvenRun> runs;
  for (std::int64_t position = 0; position < window.output[axis]; ++position) {
    const TapRange taps = window.taps_at(axis, position);
    const std::int64_t divisor = std::max<std::int64_t>(exclude_pad ? taps.end - taps.first : taps.padded, 1);
    if (runs.empty() || runs.back().divisor != divisor) {
      Axis run = axis_of(window, axis);
      run.count = 0;
      run.start += position * run.stride;
      run.output_start = position;
      runs.push_back({run, divisor});
    }
    ++runs.back().axis.count;
  }
  return runs;
}

Held lower_pool(Lowering& lowering, const Node& node) {
  const bool is_maximum = node.is(ops::MaxPool);
  Window window = planar_window(node);
  FeatureMap x = lowering.features(node.inputs[0]);
  if (is_global(node, window)) {
    return Held::of(reduce(lowering, std::move(x), is_maximum ? Reduction::maximum : Reduction::mean, true, true));
  }
  const std::int64_t span = window.kernel[1];
  const bool tiles_row = window.strides[1] == span && window.dilations[1] == 1 && window.pads_begin[1] == 0 &&
                         (is_maximum || window.output[1] * span <= window.input[1]);
  if (tiles_row &&
      try_pool_columns(lowering, x, is_maximum ? Pool::maximum : Pool::sum, span, 1.0 / static_cast<double>(span))) {
    window.kernel[1] = window.strides[1] = 1;
    window.input[1] = x.view.width;
  }
  const Extent extent = extent_of(node.output());
  if (window.kernel == Ints{1, 1} && window.strides == Ints{1, 1} && x.extent() == extent)
    return Held::of(std::move(x));

  FeatureMap y = lowering.create(extent, x.lanes);
  if (is_maximum) {
    add_window(lowering, x, axis_of(window, 0), axis_of(window, 1), {}, y);
    return Held::of(std::move(y));
  }
  const bool exclude_pad = node.attributes.flag("exclude-pad");
  for (const EvenRun& rows : even_runs(window, 0, exclude_pad)) {
    for (const EvenRun& columns : even_runs(window, 1, exclude_pad)) {
      add_window(lowering, x, rows.axis, columns.axis, 1.0 / static_cast<double>(rows.divisor * columns.divisor), y);
    }
  }
  return Held::of(std::move(y));
}

/// x * (bias + scale * sum of squares)^-beta
struct Response {
  explicit Response(const Node& node)
      : radius((node.attributes.integer("size") - 1) / 2),
        bias(node.attributes.real("bias")),
        scale(node.attributes.real("alpha") / static_cast<double>(node.attributes.integer("size"))),
        beta(node.attributes.real("beta")) {}

  std::int64_t radius;
  double bias;
  double scale;
  double beta;
};

std::string response_refusal(const Architecture& architecture, const Node& node) {
  // Norm keeps 18 bits of fraction of each square, which is too coarse past this.
  constexpr double greatest_relative_scale = 25;
  if (!node.inputs[1].known() || reduced_axes(node) != Ints{1}) return "the overlay normalises only across channels";
  const Response response(node);
  if (response.radius > norm_radius)
    return fmt::format("the overlay sums over at most {} channels", 2 * norm_radius + 1);
  const bool is_usual = response.bias > 0 && response.beta >= 0 && response.beta <= 1 && response.scale >= 0 &&
                        response.scale <= greatest_relative_scale * response.bias &&
                        std::abs(response.beta * std::log2(response.bias)) <= 8;
  if (!is_usual) return "its alpha, beta or bias is outside what the overlay's table covers";
  if (ceil_div(node.inputs[0].shape()[1].value(), architecture.c_vec) > architecture.buffer_words / 4) {
    return "its channels do not fit the overlay's buffer";
  }
  return first_reason({block_refusal(architecture.has_norm, "norm"),
                       block_refusal(architecture.has_activation, "activation"),
                       block_refusal(architecture.has_eltwise, "eltwise")});
}

Held lower_response(Lowering& lowering, const Node& node) {
  constexpr int least_norm_exponent = -(1 << (Compute::norm_exponent_bits - 1));
  const Response response(node);
  FeatureMap x = lowering.features(node.inputs[0]);
  x = lowering.with_lanes(x, lowering.dense_lanes(x.channels));

  // The table sees the sum over 2^shift, which leaves room for sums that outweigh the bias ten million times.
  const double unit =
      std::max(response.scale / response.bias / 256, std::ldexp(1.0, least_norm_exponent + norm_fraction));
  const int shift = -std::ilogb(unit);
  Reals factors = table_points();
  for (double& factor : factors) {
    factor = std::pow(response.bias + response.scale * std::ldexp(std::abs(factor), shift), -response.beta);
  }
  FeatureMap y = lowering.create(x.extent(), x.lanes);
  Sweep sweep = lowering.copy_sweep(x, y);
  sweep.crossbar.norm_window = ((2 << 2 * response.radius) - 1) << (norm_radius - response.radius);
  sweep.crossbar.norm_exponent = -norm_fraction - shift;
  sweep.crossbar.activation = Activation::table;
  sweep.table = lowering.shared_table(table_entries_for(factors));
  sweep.crossbar.eltwise = Eltwise::multiply;
  sweep.operand = x.view;
  lowering.add(std::move(sweep), y);
  return Held::of(std::move(y));
}

}  // namespace

std::vector<Rule> pooling_rules() {
  return {{{&ops::MaxPool, &ops::AvgPool}, pool_refusal, lower_pool},
          {{&ops::ReduceMax, &ops::ReduceMean, &ops::ReduceSum}, reduction_refusal, lower_reduction},
          {{&ops::LRN}, response_refusal, lower_response}};
}

}  // namespace tercet::fpga

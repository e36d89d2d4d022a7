// 3 x 3 convolutions in f32 by Winograd's F(4 x 4, 3 x 3), with a quarter of the multiplies.
#include <fmt/format.h>

#include <algorithm>

#include "plugins/gpu/layers/product.hpp"
#include "tercet/plugin/parallel.hpp"
#include "tercet/plugin/winograd_matrices.hpp"

namespace tercet::gpu {
namespace {

constexpr int side = 6;
constexpr Index points = Index{side} * side;
/// Small groups spread a small layer over more of the device.
constexpr Index transform_threads = 64;

/// An initialiser with `rows` rows of `side` numbers. Not every device takes a literal without a suffix.
std::string matrix_text(int rows, const std::function<float(int, int)>& element) {
  std::string text = "{";
  for (int row = 0; row < rows; ++row) {
    text += '{';
    for (int column = 0; column < side; ++column) text += fmt::format("{:a}f,", element(row, column));
    text += "},";
  }
  return text + '}';
}

/// From [out, in, 3, 3] to [point, out, in], both padded.
void transform_weights(const Tensor& weights, const Tensor& result) {
  static constexpr auto matrix = evaluation_matrix<side, 3>(true);
  const Index outputs = weights.shape().end()[-4];
  const Index inputs = weights.shape().end()[-3];
  const Index padded_outputs = result.shape()[1];
  const Index padded = result.shape()[2];
  const float* const source = weights.data<float>().data();
  float* const target = result.data<float>().data();
  for_ranges(padded_outputs, 8, [&](Index begin, Index end) {
    // Whole lines are transformed at a time, so that the loops over channels are vectorised.
    std::vector<float> taps(9 * padded);
    std::vector<float> lines(3 * padded);
    const auto combine = [&](int row, const float* terms, Index step, float* sums) {
      for (Index i = 0; i < padded; ++i) {
        sums[i] = matrix[row][0] * terms[i] + matrix[row][1] * terms[step + i] + matrix[row][2] * terms[2 * step + i];
      }
    };
    for (Index output = begin; output < end; ++output) {
      if (output == outputs) std::ranges::fill(taps, 0);
      for (Index i = 0; output < outputs && i < inputs * 9; ++i)
        taps[i % 9 * padded + i / 9] = source[output * inputs * 9 + i];
      for (int row = 0; row < side; ++row) {
        for (Index x = 0; x < 3; ++x) combine(row, &taps[x * padded], 3 * padded, &lines[x * padded]);
        for (int column = 0; column < side; ++column) {
          combine(column, lines.data(), padded, target + ((row * side + column) * padded_outputs + output) * padded);
        }
      }
    }
  });
}

struct WinogradLayer {
  Product product;
  Constant weights;
  const Program* input_transform;
  const Program* output_transform;

  void operator()(Planner& planner) const {
    const View x = planner.in_chunks(pixels_of(planner.input(0)), f32, 4);
    const Shape shape = planner.output_shape();
    SlidingSizes sizes{.window = window_sizes(resolve_window(*planner.layer().op, planner.operands()), x),
                       .across = divisor(ceil_div(shape[3], 4)),
                       .down = divisor(ceil_div(shape[2], 4))};
    const int tiles = sizes.count = to_int(shape[0] * sizes.across.size * sizes.down.size);
    const int channels = to_int(x.shape.back());
    const int outputs = to_int(weights.shape[1]);
    const Axes matrix{{0, 1}, {2}};

    const View spread = planner.temporary(f32, {points, tiles, channels}, row_major(3));
    planner.launch({"winograd_input", input_transform, Index{tiles} * channels / 2, {planner.bind(x, {})}}, sizes,
                   Planner::plain_target(spread, matrix));
    const View sums = planner.temporary(f32, {points, tiles, outputs}, row_major(3));
    const ProductSizes product_sizes{points, tiles, outputs, channels, channels, channels, tiles};
    product.plan(
        planner,
        {product_sizes, planner.bind(spread, {{0}}), planner.bind(planner.constant(weights), {{0}}), planner.macs()},
        Planner::plain_target(sums, matrix));
    const Target target = planner.target(Axes::of(channels_last(4)));
    const View filters = planner.input(1).reshaped({shape[1], planner.input(1).size() / shape[1]}).value();
    planner.launch({"winograd_output",
                    output_transform,
                    Index{tiles} * outputs / 4,
                    {planner.bind(sums, matrix), planner.bind(x, {}), planner.bind(filters, {{0}, {1}})}},
                   sizes, target);
  }
};

}  // namespace

PlanFunction compile_winograd(Draft& draft, Product product) {
  const Value weights = draft.node.inputs[1];
  const Shape& shape = weights.known().shape();
  const Shape packed_shape{points, round_up(shape.end()[-4], 4), round_up(shape.end()[-3], 4)};
  const Constant packed =
      draft.compilation.constants.packed(weights, "winograd", f32, packed_shape,
                                         [&](const Tensor& result) { transform_weights(weights.known(), result); });
  product.prepare(draft, no_links());

  static constexpr auto into = input_matrix<side>();
  static constexpr auto back = evaluation_matrix<side, 4>(false);
  Source input{{"winograd.cl"}, sizeof(SlidingSizes), transform_threads};
  Source output{{"winograd.cl"}, sizeof(SlidingSizes), transform_threads, 4};
  input.define("INPUT").define("MATRIX", matrix_text(side, [](int row, int column) { return into[row][column]; }));
  output.define("MATRIX", matrix_text(4, [](int row, int column) { return back[column][row]; }));
  return WinogradLayer{std::move(product), packed, draft.program(input), draft.chained(std::move(output))};
}

}  // namespace tercet::gpu

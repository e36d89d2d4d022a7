#include "tercet/plugin/attention.hpp"

#include <algorithm>

#include "plugins/gpu/layers/product.hpp"

namespace tercet::gpu {
namespace {

constexpr Index threads = 128;
/// As in the kernel.
constexpr Index block = 64;
constexpr Index queries_per_quad = threads / 16;

/// With the batch axes of `shape`, and its own last two.
View with_batches(const View& view, Shape shape) {
  std::ranges::copy(std::span(view.shape).last(2), shape.end() - 2);
  return view.broadcast_to(shape);
}

void plan_attention(Planner& planner, const Program* program, ElementType type) {
  const Shape shape = planner.output_shape();
  const Index rank = std::ssize(shape);
  const Axes batches{axis_range(0, rank - 2)};
  const auto matrices = [&](std::size_t input) {
    const View view = with_batches(planner.in_chunks(planner.input(input), type, 4), shape);
    return try_bind(view, batches) ? view : planner.packed(view, type, 4, row_major(rank));
  };
  const View query = matrices(0);
  const View key = matrices(1);
  const View value = matrices(2);

  Shape scores = shape;
  scores.back() = key.shape[rank - 2];
  const Axes mask_axes{batches.rows, {rank - 1}};
  const auto like_scores = [&](View view) {
    const bool is_real = view.type == f32 || view.size() == 0;
    view = view.broadcast_to(scores);
    return is_real && try_bind(view, mask_axes) ? view : planner.packed(view, f32, 1, row_major(rank));
  };
  const bool hides = hides_scores(planner.operands().inputs);
  const View mask = like_scores(planner.input(3));
  const View hidden = hides ? like_scores(planner.input(hidden_scores_input)) : mask;

  const auto row_stride = [&](const View& view) { return to_int(view.strides[rank - 2]); };
  const AttentionSizes sizes{
      .batches = to_int(query.size(batches.rows)),
      .queries = to_int(shape[rank - 2]),
      .keys = to_int(scores.back()),
      .depth = to_int(query.shape.back()),
      .query_stride = row_stride(query),
      .key_stride = row_stride(key),
      .value_stride = row_stride(value),
      .mask_stride = row_stride(mask),
      .hidden_stride = row_stride(hidden),
      .causal = planner.attributes().flag("causal") ? 1 : 0,
      .nan_as_zero = planner.attributes().flag("nan_as_zero") ? 1 : 0,
      .hides = hides ? 1 : 0,
      .query_tiles = divisor(ceil_div(shape[rank - 2], program->source().quads * queries_per_quad)),
      .value_tiles = divisor(ceil_div(shape.back(), block))};
  const std::vector inputs{planner.bind(query, batches),    planner.bind(key, batches),
                           planner.bind(value, batches),    planner.bind(mask, mask_axes),
                           planner.bind(hidden, mask_axes), planner.bind(planner.input(4), {})};
  // Lying as the queries do, the heads come together again without a copy.
  const Target target = planner.target(Axes::of(row_major(rank)), with_innermost(query.order(), {rank - 1}));
  const Index groups = Index{sizes.batches} * sizes.query_tiles.size * sizes.value_tiles.size;
  planner.launch({"attention", program, groups * threads, inputs, planner.macs()}, sizes, target);
}

}  // namespace

PlanFunction compile_attention(Draft& draft) {
  const Shape shape = guessed(draft.node.output().shape());
  const Index queries = element_count(std::span(shape).first(shape.size() - 1));
  // Fewer queries to a group reuse each key less, which is worth it only to fill the device.
  const bool fills = queries >= 4 * queries_per_quad * 2 * draft.compilation.card.facts().units;
  const Index quads = fills || !is_static(draft.node.output().shape()) ? 4 : 2;
  const Program* const program =
      draft.chained(draft.for_stored_type({{"attention.cl"}, sizeof(AttentionSizes), threads, quads}));
  return [=, type = draft.compilation.stored](Planner& planner) { plan_attention(planner, program, type); };
}

}  // namespace tercet::gpu

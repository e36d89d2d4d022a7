#include "tercet/plugin/attention.hpp"

#include <algorithm>
#include <numeric>

#include "plugins/cpu/layers/kernels.hpp"
#include "plugins/cpu/layers/product.hpp"
#include "plugins/cpu/simd/gemm.hpp"
#include "plugins/cpu/simd/normalize.hpp"
#include "tercet/plugin/ops.hpp"

namespace tercet::cpu {
namespace {

/// The queries whose scores are held at a time, so that they stay in cache between the two products.
constexpr Index block_queries = 48;

/// One matrix for each head.
struct Matrices {
  Address address;
  AxisWalk heads;
  Index rows, columns;
  Index row_stride, column_stride;

  Matrices(const View& view, const Shape& batch) : Matrices(with_batch(view, batch)) {}
  float* of(const Frame& frame, Index head) const { return frame.at(address) + heads.offset(head); }

 private:
  explicit Matrices(const View& view)
      : address(view.address),
        heads(view, axis_range(0, view.rank() - 2)),
        rows(view.shape.end()[-2]),
        columns(view.shape.back()),
        row_stride(view.strides.end()[-2]),
        column_stride(view.strides.back()) {}

  static View with_batch(const View& view, Shape shape) {
    shape.insert(shape.end(), view.shape.end() - 2, view.shape.end());
    return view.broadcast_to(shape);
  }
};

/// `c = a * packed`, where A's rows are contiguous.
void multiply_rows(const float* a, Index a_stride, Index rows, Index depth, const Panels& panels, const float* packed,
                   float* c, Index c_stride) {
  std::array<Index, block_queries> row_offsets;
  for (Index row = 0; row < rows; ++row) row_offsets[row] = row * a_stride;
  for (Index panel = 0; panel < panels.count(); ++panel) {
    const Index column = panels.first_column(panel);
    for (Index start = 0; start < depth; start += max_block_depth) {
      multiply_panel({a + start, row_offsets.data(), consecutive_offsets(),
                      packed + column * depth + start * panels.width(panel), c + column, c_stride, rows,
                      panels.columns(panel), std::min(max_block_depth, depth - start), start > 0});
    }
  }
}

void pack_matrix(const MatrixSource& source, const float* matrix, const Panels& panels, float* to) {
  for (Index panel = 0; panel < panels.count(); ++panel) {
    pack_panel(source, matrix, panels, panel, to + panels.first_column(panel) * source.depth());
  }
}

struct AttentionStep {
  Matrices query, key, value, mask, hidden, out;
  Address scale;
  bool masked, hides, causal, nan_as_zero;
  Panels key_panels{key.rows};
  Panels value_panels{value.columns};
  /// Into how many tasks each head's queries are cut.
  Index parts = 1;

  Index packed_keys() const { return key.columns * key_panels.total_width(); }
  Index packed_values() const { return value.rows * value_panels.total_width(); }
  Index scratch_floats() const { return packed_keys() + packed_values() + block_queries * key_panels.total_width(); }

  void operator()(const Frame& frame) const {
    frame.workers.for_each(out.heads.size() * parts, [&](Index task, int worker) {
      const Index part = task % parts;
      attend(frame, task / parts, query.rows * part / parts, query.rows * (part + 1) / parts, frame.scratch(worker));
    });
  }

  /// Turns the scores of the queries from `first` on into weights.
  void weigh(const Frame& frame, Index head, float* scores, Index first, Index rows) const {
    const auto first_row = [&](const Matrices& all) { return all.of(frame, head) + first * all.row_stride; };
    const Index stride = key_panels.total_width();
    const auto weigh_rows = [&](Index row, Index count, Index size, Index growth) {
      float* const start = scores + row * stride;
      const NormBlock block{start, stride, start, stride, count, size};
      softmax({block, *frame.at(scale), masked ? first_row(mask) : nullptr, mask.row_stride, growth, false, nan_as_zero,
               hides ? first_row(hidden) : nullptr, hidden.row_stride});
    };
    // These queries do not see all the keys.
    const Index early = causal ? std::clamp<Index>(key.rows - 1 - first, 0, rows) : 0;
    weigh_rows(0, early, first + 1, 1);
    weigh_rows(early, rows - early, key.rows, 0);
    for (Index row = 0; row < early; ++row)
      std::fill(scores + row * stride + first + row + 1, scores + (row + 1) * stride, 0.F);
  }

  void attend(const Frame& frame, Index head, Index begin, Index end, float* keys) const {
    float* const values = keys + packed_keys();
    float* const scores = values + packed_values();
    const Index score_stride = key_panels.total_width();
    pack_matrix({key.columns, key.column_stride, key.row_stride}, key.of(frame, head), key_panels, keys);
    pack_matrix({value.rows, value.row_stride, value.column_stride}, value.of(frame, head), value_panels, values);

    const Index blocks = ceil_div(end - begin, block_queries);
    for (Index block = 0; block < blocks; ++block) {
      const Index first = begin + (end - begin) * block / blocks;
      const Index rows = begin + (end - begin) * (block + 1) / blocks - first;
      multiply_rows(query.of(frame, head) + first * query.row_stride, query.row_stride, rows, query.columns, key_panels,
                    keys, scores, score_stride);
      weigh(frame, head, scores, first, rows);
      multiply_rows(scores, score_stride, rows, key.rows, value_panels, values,
                    out.of(frame, head) + first * out.row_stride, out.row_stride);
    }
  }
};

/// With the last axis contiguous, and the others as they lay.
Layout rows_layout(const View& view) { return Layout::matrix(with_innermost(view.order(), {view.rank() - 1})); }

View with_contiguous_rows(Planner& planner, const View& view) {
  return view.is_contiguous(view.rank() - 1) ? view : planner.arranged(view, rows_layout(view));
}

void plan_attention(Planner& planner) {
  const Shape shape = planner.output_shape();
  const Shape batch(shape.begin(), shape.end() - 2);
  const View key = planner.input(1);
  if (key.size() == 0) return plan_reference(planner);
  const View query = with_contiguous_rows(planner, planner.input(0));

  const Tensor& known_mask = planner.operands()[3].value;
  const bool causal = planner.attributes().flag("causal");
  const bool masked = !causal && (known_mask.size() != 1 || known_mask.data<float>()[0] != 0);
  const bool hides = !causal && hides_scores(planner.operands().inputs);
  const auto like_scores = [&](View view, bool is_read) {
    Shape sizes = view.shape;
    sizes.insert(sizes.begin(), shape.size() - sizes.size(), 1);
    sizes.back() = key.shape.end()[-2];
    view = view.broadcast_to(sizes);
    if (is_read) view = with_contiguous_rows(planner, view);
    sizes.end()[-2] = shape.end()[-2];
    return view.broadcast_to(sizes);
  };
  const View mask = like_scores(planner.input(3), masked);
  const View hidden = hides ? like_scores(planner.input(hidden_scores_input), true) : mask;

  // Heads that were cut from one row of the queries go back into one row, which makes the merge after this a view.
  const View out =
      planner.output(query.rank() == std::ssize(shape) ? rows_layout(query) : Layout::matrix(row_major(shape.size())));
  AttentionStep step{{query, batch},
                     {key, batch},
                     {planner.input(2), batch},
                     {mask, batch},
                     {hidden, batch},
                     {out, batch},
                     planner.input(4).address,
                     masked,
                     hides,
                     causal,
                     planner.attributes().flag("nan_as_zero")};
  const Index heads = step.out.heads.size();
  if (heads < 4 * planner.threads()) {
    step.parts = std::min<Index>(planner.threads() / std::gcd<Index>(heads, planner.threads()),
                                 ceil_div(step.query.rows, block_queries));
  }
  planner.reserve_scratch(step.scratch_floats() * sizeof(float));
  planner.add_step("attention", std::move(step), planner.macs());
}

}  // namespace

std::optional<Kernel> select_attention(const Node& node, const Compilation& /*compilation*/) {
  if (!node.is(ops::ScaledDotProductAttention) || node.output().type() != f32) return std::nullopt;
  return Kernel{plan_attention};
}

}  // namespace tercet::cpu

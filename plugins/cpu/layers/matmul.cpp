#include "plugins/cpu/layers/kernels.hpp"
#include "plugins/cpu/layers/onednn.hpp"
#include "plugins/cpu/layers/product.hpp"
#include "plugins/cpu/layers/vector_product.hpp"
#include "plugins/cpu/machine_model.hpp"
#include "tercet/plugin/ops.hpp"

namespace tercet::cpu {
namespace {

/// Above this depth, a copy that makes A's rows contiguous costs less than reading them with a stride.
constexpr Index strided_depth_limit = 32;

/// With fewer weights than this, looking for a vector's zeros costs more than it saves.
constexpr std::size_t least_streamed_weights = 1U << 18U;

/// The operand with rank 2 or more, and its transposition applied. A vector is a row of A, or a column of B.
View as_matrices(View view, bool transpose, bool is_b) {
  if (view.rank() == 1) return view.reshaped(is_b ? Shape{view.shape[0], 1} : Shape{1, view.shape[0]}).value();
  return transpose ? view.transposed(with_innermost(row_major(view.rank()), {view.rank() - 2})) : view;
}

Packing packing_of(const View& b, int threads) {
  const Index rank = b.rank();
  return {{b.shape[rank - 2], b.strides[rank - 2], b.strides[rank - 1]},
          Panels(b.shape[rank - 1], threads),
          AxisWalk(b, axis_range(0, rank - 2)).all()};
}

/// `b_shape` is as `as_matrices` gives it.
void plan_with(Planner& planner, const Shape& b_shape, const PanelLayout& layout, Address packed) {
  View a = as_matrices(planner.input(0), planner.attributes().flag("transpose_a"), false);
  const Index depth = a.shape.back();
  if ((layout.is_scaled() || depth > strided_depth_limit) && !a.is_contiguous(a.rank() - 1))
    a = planner.arranged(a, Layout::dense(row_major(a.rank())));

  const Shape b_batch(b_shape.begin(), b_shape.end() - 2);
  const Shape batch = to_shape(broadcast_shapes(PartialShape(a.shape.begin(), a.shape.end() - 2), to_partial(b_batch)));
  const Index batch_rank = std::ssize(batch);
  const Index rows = a.shape.end()[-2];
  Shape a_shape = batch;
  a_shape.insert(a_shape.end(), {rows, depth});
  a = a.broadcast_to(a_shape);

  // Against a single B, all batches are one tall product.
  const bool single = element_count(b_batch) == 1;
  std::vector<Product::Instance> instances(1);
  if (!single) {
    const Ints batch_axes = row_major(batch_rank);
    const AxisWalk a_walk(a, batch_axes);
    const AxisWalk b_walk(View::dense({}, f32, b_batch, row_major(b_batch.size())).broadcast_to(batch), batch_axes);
    instances.resize(a_walk.size());
    for (Index index = 0; index < a_walk.size(); ++index) {
      instances[index] = {a_walk.offset(index), b_walk.offset(index) * layout.size(), index * rows};
    }
  }

  const bool b_is_vector = planner.operands()[1].rank() == 1;
  Destination out(planner, Layout::matrix(row_major(planner.output_shape().size()), b_is_vector ? 0 : 1));
  plan_product(planner, "gemm",
               {a.address, AxisWalk(a, axis_range(single ? 0 : batch_rank, batch_rank + 1)),
                AxisWalk(a, {batch_rank + 1}), packed, layout.panels(), std::move(instances), layout.arithmetic()},
               std::move(out));
}

void plan_computed(Planner& planner) {
  const View b = as_matrices(planner.input(1), planner.attributes().flag("transpose_b"), true);
  const Packing packing = packing_of(b, planner.threads());
  plan_with(planner, b.shape, {Arithmetic::plain, packing.panels, packing.source.depth()},
            packing.plan(planner, b.address));
}

}  // namespace

std::optional<Kernel> select_matmul(const Node& node, const Compilation& compilation) {
  if (!node.is(ops::MatMul) || node.output().type() != f32) return std::nullopt;
  const Tensor& weights = node.inputs[1].known();
  if (!weights) return Kernel{plan_computed, true};

  if (compilation.precision == Precision::bf16 && weights.shape().size() == 2 && !node.attributes.flag("transpose_a"))
    return onednn_matmul(node, compilation);

  const View b = as_matrices(View::dense({}, f32, weights.shape(), row_major(weights.shape().size())),
                             node.attributes.flag("transpose_b"), true);
  const Packing packing = packing_of(b, compilation.threads);
  const bool one_row = element_count(node.output().shape()) == b.shape.back() && packing.starts.size() == 1;
  if (one_row && b.shape.back() > 1 && weights.size() >= least_streamed_weights)
    return vector_product(packing.source, b.shape.back(), weights, compilation);
  if (auto dots = one_row ? column_dots(packing.source, b.shape.back(), weights, compilation) : std::nullopt)
    return dots;
  const Index rows = expected_rows(node.output().shape(), b.shape.back() * std::ssize(packing.starts));
  const Arithmetic arithmetic =
      choose_arithmetic(compilation.precision, {rows, packing.source.depth(), b.shape.back()}).arithmetic;
  return Kernel{[shape = b.shape, packed = pack_weights(arithmetic, packing, weights, compilation)](Planner& planner) {
                  plan_with(planner, shape, packed.layout, planner.constant(packed.words).address);
                },
                true, 1};
}

}  // namespace tercet::cpu

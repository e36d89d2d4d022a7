// Integer convolutions and matrix products.
#include <algorithm>
#include <numeric>

#include "plugins/cpu/integer/quad_matrices.hpp"
#include "plugins/cpu/layers/padding.hpp"
#include "plugins/cpu/layers/product.hpp"
#include "plugins/cpu/machine_model.hpp"
#include "tercet/plugin/ops.hpp"

namespace tercet::cpu {
namespace {

/// Weights up to this size stay in the second level cache whole, so blocks can be short and the input read only once.
constexpr Index resident_bytes = 256 * 1024;
/// Fewer multiply-accumulates than this take less time than waking a thread.
constexpr Index least_parallel_macs = 600'000;

/// The input as a matrix for each group, whose quads start at a row's offset plus one of the depth's.
struct InputMatrix {
  Address address;
  AxisWalk rows;
  Ints depth_offsets;
};

class MatricesStep {
 public:
  MatricesStep(const QuadMatrices& matrices, CodeKernels kernels, InputMatrix x, SumsDestination out)
      : matrices_(matrices), kernels_(kernels), x_(std::move(x)), out_(std::move(out)) {}

  static std::size_t scratch_bytes() {
    return (waiting_sums + (max_block_rows + 1) * vector_unit().lanes) * sizeof(std::int32_t);
  }

  /// Threads keep to their own rows unless those are too few.
  void share_out(const Frame& frame, Index macs) const {
    const Span rows{0, x_.rows.size()};
    const Span panels{0, matrices_.groups * matrices_.panels.count()};
    // Loading a weight costs as much as several multiplies.
    const Index threads = std::max(macs, 8 * weight_bytes()) < least_parallel_macs ? 1 : frame.workers.count();
    if (shares_out_columns(rows.end, matrices_.groups * matrices_.panels.total_columns(), threads)) {
      return frame.workers.for_each(threads == 1 ? 1 : panels.end, [&](Index task, int worker) {
        multiply(frame, rows, threads == 1 ? panels : Span{task, task + 1}, worker);
      });
    }
    const Index blocks = threads == 1 ? 1 : std::min(round_up(count_blocks(rows), threads), rows.end);
    frame.workers.for_each(blocks,
                           [&](Index block, int worker) { multiply(frame, rows.part(block, blocks), panels, worker); });
  }

  static RowKernel as_rows(const std::shared_ptr<const MatricesStep>& step, Index macs) {
    const InputMatrix& x = step->x_;
    const QuadMatrices& matrices = step->matrices_;
    RowKernel kernel = step->out_.describe_rows(x.rows.size());
    kernel.input = x.address;
    if (const auto [first, last] = std::ranges::minmax(x.depth_offsets); x.rows.is_rising() && first >= 0) {
      kernel.reach = [&x, end = last + quad + (matrices.groups - 1) * matrices.channels](Span rows) {
        return floats_holding({x.rows.offset(rows.begin), x.rows.offset(rows.end - 1) + end});
      };
    }
    kernel.run = [step, panels = matrices.groups * matrices.panels.count()](const Frame& frame, Span rows, int worker) {
      step->multiply(frame, rows, {0, panels}, worker);
    };
    kernel.cycles += cycles_for_macs(macs) / quad;
    kernel.weight_bytes = step->weight_bytes();
    return kernel;
  }

 private:
  Index weight_bytes() const { return std::ssize(matrices_.packed.bytes()); }
  Index count_blocks(Span rows) const {
    return ceil_div(rows.size(), weight_bytes() <= resident_bytes ? matrices_.sums_rows : max_block_rows);
  }

  /// `panels` counts those of all groups.
  void multiply(const Frame& frame, Span rows, Span panels, int worker) const {
    const Index blocks = count_blocks(rows);
    for (Index block = 0; block < blocks; ++block) {
      multiply_block(frame, rows.part(block, blocks), panels, frame.scratch<std::int32_t>(worker));
    }
  }

  void multiply_block(const Frame& frame, Span rows, Span items, std::int32_t* sums) const {
    const Panels& panels = matrices_.panels;
    std::array<Index, max_block_rows> row_offsets;
    x_.rows.fill(rows.begin, rows.size(), row_offsets.data());
    const std::int32_t* const packed = matrices_.packed.data<std::int32_t>().data();
    std::int32_t* const row_sums = sums + waiting_sums;
    const Index parts = ceil_div(rows.size(), matrices_.sums_rows);
    for (Index item = items.begin; item < items.end; ++item) {
      const Index group = item / panels.count();
      const Index panel = item % panels.count();
      const Index width = panels.width(panel);
      const Index column = group * panels.total_columns() + panels.first_column(panel);
      CodeProduct product{.a = frame.at<std::uint8_t>(x_.address) + group * matrices_.channels,
                          .row_offsets = row_offsets.data(),
                          .depth_offsets = x_.depth_offsets.data(),
                          .zero_point = out_.input_zero_point(frame),
                          .b = packed + matrices_.panel_start(group, panel),
                          .column_sums = packed + matrices_.sums_start(group, panel),
                          .sums = sums,
                          .columns = panels.columns(panel),
                          .depth = matrices_.depth()};
      if (!matrices_.ones.empty() && (panel == 0 || item == items.begin)) sum_rows(product, rows.size(), row_sums);
      const bool is_last = item + 1 == matrices_.groups * panels.count();
      const Span next{0, is_last ? 0 : product.depth * width};
      for (Index part = 0; part < parts; ++part) {
        const Span own = Span{0, rows.size()}.part(part, parts);
        const Span ahead = next.part(part, parts);
        product.row_offsets = &row_offsets[own.begin];
        product.rows = own.size();
        product.next = {product.b + next.end + ahead.begin, ahead.size() * quad};
        if (kernels_.make_codes && matrices_.ones.empty())
          product.codes = out_.plain_codes(frame, rows.begin + own.begin, column);
        kernels_.multiply(product);
        if (product.codes.start != nullptr) continue;
        if (!matrices_.ones.empty()) {
          remove_zero_points(sums, own.size(), width, row_sums + own.begin * vector_unit().lanes,
                             &matrices_.zero_points[group * panels.total_width() + panels.first_column(panel)]);
        }
        out_.write(frame, sums, width, {rows.begin + own.begin, rows.begin + own.end},
                   {column, column + product.columns});
      }
    }
  }

  void sum_rows(CodeProduct product, Index rows, std::int32_t* row_sums) const {
    product.zero_point = 0;
    product.b = matrices_.ones.data();
    product.sums = row_sums;
    product.rows = rows;
    product.columns = 1;
    kernels_.multiply(product);
  }

  const QuadMatrices& matrices_;
  CodeKernels kernels_;
  InputMatrix x_;
  SumsDestination out_;
};

/// `runs` is the offset of each run. `rows` are broadcast to the output's, which a residual may have made more.
InputMatrix input_matrix(const QuadMatrices& matrices, const View& rows, const Shape& output_rows, View runs) {
  runs.shape.push_back(matrices.run_quads());
  runs.strides.push_back(quad);
  return {rows.address, AxisWalk(rows.broadcast_to(output_rows), row_major(output_rows.size())),
          AxisWalk(runs, row_major(runs.rank())).all()};
}

InputMatrix matmul_input(Planner& planner, const QuadMatrices& matrices) {
  View x = planner.input(0);
  if (matrices.channels % quad != 0 || !x.is_contiguous(x.rank() - 1)) {
    Shape shape = x.shape;
    shape.back() = round_up(shape.back(), quad);
    const View padded = planner.temporary(u8, shape, row_major(shape.size()));
    plan_padding(planner, x, Ints(shape.size()), planner.input(2), padded);
    x = padded;
  }
  Shape rows = planner.output_shape();
  for (Ints* list : {&x.shape, &x.strides, &rows}) list->pop_back();
  return input_matrix(matrices, x, rows, {});
}

InputMatrix convolution_input(Planner& planner, const QuadMatrices& matrices) {
  const Window window = resolve_window(ops::GroupConvolution, planner.operands());
  View x = planner.input(0);
  Ints begin{0, 0};
  Shape shape = x.shape;
  for (std::size_t axis = 0; axis < window.input.size(); ++axis) {
    begin.push_back(window.pads_begin[axis]);
    shape[axis + 2] = padded_size(window, axis);
  }
  // The last quad of a run may reach into the pixels after it.
  shape.back() += ceil_div(matrices.run_quads() * quad - matrices.run_bytes(), x.shape[1]);
  if (shape != x.shape || !x.is_contiguous(1) || matrices.taps_in_run > 1) {
    x = pad_codes(planner, x, begin, shape, planner.input(2));
  }

  auto [pixels, runs] = WindowViews::of(x, window);
  runs.shape.back() /= matrices.taps_in_run;
  Shape rows = planner.output_shape();
  rows.erase(rows.begin() + 1);
  return input_matrix(matrices, pixels, rows, runs);
}

void plan_matrices(Planner& planner, const QuadMatrices& matrices, CodeKernels kernels) {
  const bool is_matmul = planner.operands()[1].rank() == 2;
  const std::size_t rank = planner.output_shape().size();
  InputMatrix x = is_matmul ? matmul_input(planner, matrices) : convolution_input(planner, matrices);
  SumsDestination out(planner, Layout::matrix(is_matmul ? row_major(rank) : channels_last(rank)));
  const auto step = std::make_shared<const MatricesStep>(matrices, kernels, std::move(x), std::move(out));
  const Index macs = planner.macs();
  planner.reserve_scratch(MatricesStep::scratch_bytes());
  planner.add_step(
      is_matmul ? "int8_gemm" : "int8_convolution", [step, macs](const Frame& frame) { step->share_out(frame, macs); },
      macs, matrices.depth() * sizeof(Index));
  planner.offer_rows(MatricesStep::as_rows(step, macs));
}

}  // namespace

Kernel integer_matrices(const Node& node, const Compilation& compilation) {
  const auto matrices = std::make_shared<const QuadMatrices>(pack_matrices(node, compilation));
  return {[matrices, kernels = code_kernels()](Planner& planner) { plan_matrices(planner, *matrices, kernels); }, true,
          1};
}

}  // namespace tercet::cpu

#include <algorithm>
#include <cmath>

#include "plugins/cpu/chain.hpp"
#include "plugins/cpu/layers/column_norms.hpp"
#include "plugins/cpu/layers/kernels.hpp"
#include "plugins/cpu/simd/normalize.hpp"
#include "tercet/plugin/ops.hpp"

namespace tercet::cpu {
namespace {

/// Links are applied to about this many elements at a time.
constexpr Index completion_elements = 4096;
/// A normalisation passes over its row several times.
constexpr double cycles_per_element = 0.4;

/// Adds a step that calls `normalize(block, scratch)` on the rows that run along `axes`.
template <class Normalize>
void plan_rows(Planner& planner, std::string_view kernel, const Ints& axes, Normalize normalize) {
  const View source = planner.input(0);
  const Layout layout = Layout::matrix(with_innermost(source.order(), axes), axes.size());
  const View x = planner.arranged(source, layout);
  const Index stride = x.row_stride(layout.order, layout.column_axes).value();
  const Index size = x.size(axes);
  const Destination out(planner, layout, false);
  RowKernel row_kernel = out.describe_rows(x.size() / size);
  row_kernel.input = x.address;
  if (stride >= 0)
    row_kernel.reach = [=](Span rows) { return Span{rows.begin * stride, (rows.end - 1) * stride + size}; };
  row_kernel.run = [=, from = x.address](const Frame& frame, Span rows, int worker) {
    const Index batch = ceil_div(completion_elements, size);
    for (Index first = rows.begin; first < rows.end; first += batch) {
      const Index count = std::min(batch, rows.end - first);
      normalize(NormBlock{frame.at(from) + first * stride, stride, out.at(frame, first, 0), out.stride(), count, size},
                frame.scratch(worker));
      out.complete(frame, first, 0, count, size);
    }
  };
  row_kernel.cycles += cycles_per_element * static_cast<double>(x.size());
  planner.add_step(kernel, std::move(row_kernel));
}

void plan_softmax(Planner& planner) {
  const bool logarithm = planner.layer().op == &ops::LogSoftmax;
  const Index axis = normalize_axis(planner.attributes().integer("axis"), planner.operands()[0].rank());
  if (!logarithm && plan_softmax_columns(planner, axis)) return;
  plan_rows(planner, "softmax", {axis}, [logarithm](const NormBlock& block, float*) {
    SoftmaxRows job{block};
    job.logarithm = logarithm;
    softmax(job);
  });
}

void plan_standardization(Planner& planner) {
  const Attributes& attributes = planner.attributes();
  const auto epsilon = static_cast<float>(attributes.real("eps"));
  const bool inside = attributes.text("eps_mode") == "inside_sqrt";
  const Standardization how{attributes.flag("normalize_variance"), inside ? epsilon : 0, inside ? 0 : epsilon};
  const Ints axes = normalize_axes(planner.integers(1), planner.operands()[0].rank());
  if (plan_standardized_columns(planner, axes, how)) return;
  plan_rows(planner, "normalize", axes, [how](const NormBlock& block, float*) {
    for (Index row = 0; row < block.rows; ++row) standardize(how, block.x_row(row), block.out_row(row), block.columns);
  });
}

void plan_local_response(Planner& planner) {
  const Attributes& attributes = planner.attributes();
  const Ints axes = normalize_axes(planner.integers(1), planner.operands()[0].rank());
  const Index length = planner.output_shape()[axes[0]];
  const Index window = attributes.integer("size");
  const LocalResponse how{std::min((window - 1) / 2, length),
                          static_cast<float>(attributes.real("alpha") / static_cast<double>(window)),
                          static_cast<float>(attributes.real("bias")), static_cast<float>(attributes.real("beta"))};
  planner.reserve_scratch((length + 2 * how.reach) * sizeof(float));
  plan_rows(planner, "local_response", axes, [how](const NormBlock& block, float* scratch) {
    for (Index row = 0; row < block.rows; ++row) {
      normalize_locally(how, block.x_row(row), block.out_row(row), block.columns, scratch);
    }
  });
}

/// Along one axis, and with a base that is positive, so that its power can go through a logarithm.
bool is_usual_local_response(const Node& node) {
  const Attributes& attributes = node.attributes;
  return element_count(node.inputs[1].shape()) == 1 && attributes.real("bias") > 1e-30 &&
         attributes.real("alpha") >= 0 && attributes.real("beta") > 0;
}

}  // namespace

std::optional<Kernel> select_normalization(const Node& node, const Compilation& /*compilation*/) {
  if (node.output().type() != f32) return std::nullopt;
  if (node.is(ops::Softmax) || node.is(ops::LogSoftmax)) return Kernel{plan_softmax, true};
  if (node.is(ops::MVN)) return Kernel{plan_standardization, true};
  if (node.is(ops::LRN) && is_usual_local_response(node)) return Kernel{plan_local_response, true};
  return std::nullopt;
}

}  // namespace tercet::cpu

// Ops along axes: reductions, softmax, norms, scans and TopK.
#include <algorithm>
#include <bit>

#include "plugins/gpu/layers/families.hpp"

namespace tercet::gpu {
namespace {

using namespace ops;

constexpr int thread_shift = 8;
constexpr Index threads = Index{1} << thread_shift;
/// Work-items that keep a unit of 128 lanes busy.
constexpr Index items_per_lane = 8;
/// A lane's quads in a row, past which a reduction is cut into parts if the device has idle units.
constexpr Index long_stretch = 16;

Source row_source(std::string_view file) {
  return Source{{"rows.cl", file}, sizeof(RowSizes), threads}.define("THREAD_SHIFT", thread_shift);
}

/// The input as a matrix whose columns are some axes, with the work shared out.
struct Rows {
  Axes axes;
  Binding x;
  RowSizes sizes;

  Rows(Planner& planner, const View& input, const Ints& given_axes) {
    const Ints along = normalize_axes(given_axes, input.rank());
    axes = Axes::of(with_innermost(input.order(), along), along.size());
    x = planner.bind(input, axes);
    const Index rows = input.size(axes.rows);
    const Index length = input.size(axes.columns);
    const bool across = x.layout.column_stride != 1 && x.layout.strides[0] == 1;
    const Index quads = ceil_div(length, 4);
    const Index wanted = planner.facts().units * planner.facts().lanes * items_per_lane;
    // Neighbours should cover a sector of memory: along a row with 8 lanes, or else with 8 rows.
    int shift = across ? 0 : std::min<int>(std::bit_width(static_cast<std::uint64_t>(quads / 2)), 3);
    const auto may_double = [&] {
      const bool keeps_sectors = !across || shift < thread_shift - 3 || quads >> shift > long_stretch;
      return shift < thread_shift && (Index{1} << shift) < quads && rows << shift < wanted && keeps_sectors;
    };
    while (may_double()) ++shift;
    sizes = {to_int(rows), to_int(length), shift, across ? 1 : 0, divisor(1), to_int(length)};
  }

  Index groups() const { return ceil_div(sizes.rows, threads >> sizes.lane_shift) * sizes.parts.size; }
  Launch launch(std::string kernel, const Program* program) const {
    return {std::move(kernel), program, groups() * threads, {x}};
  }
};

struct Reduction {
  std::string_view identity, fold, term, result;
};

Reduction reduction_of(const Node& node) {
  const bool real = node.output().type() == f32;
  const std::string_view sum = real ? "(a + b)" : "(VALUE)((ulong)a + (ulong)b)";
  if (node.is(ReduceMean)) return {"0", sum, "x", "(x / s.factor)"};
  if (node.is(ReduceL1)) return {"0", sum, "fabs(x)", "x"};
  if (node.is(ReduceL2)) return {"0", sum, "(x * x)", "sqrt(x)"};
  if (node.is(ReduceSum)) return {"0", sum, "x", "x"};
  if (node.is(ReduceProd)) return {"1", real ? "(a * b)" : "(VALUE)((ulong)a * (ulong)b)", "x", "x"};
  const bool smallest = node.is(ReduceMin) || node.is(ReduceLogicalAnd);
  const std::string_view fold = smallest ? "SMALLER(a, b)" : "LARGER(a, b)";
  // Oclgrind makes 255 of a true comparison, so the result is made 0 or 1 again.
  if (node.output().type() == boolean) return {smallest ? "1" : "0", fold, "x", "(x != 0)"};
  return {smallest ? "CONVERT_SATURATING(INFINITY)" : "CONVERT_SATURATING(-INFINITY)", fold, "x", "x"};
}

void plan_reduction(Planner& planner, const Program* program) {
  const View input = planner.input(0);
  Rows rows(planner, input, planner.integers(1));
  rows.sizes.factor = static_cast<float>(rows.sizes.length);
  const Axes result_axes =
      planner.attributes().flag("keep_dims") ? rows.axes : Axes{without_axes(rows.axes.rows, rows.axes.columns)};
  const Index stretch = ceil_div(rows.sizes.length, 4 << rows.sizes.lane_shift);
  const Index parts = std::min(stretch / (long_stretch / 2), 2 * planner.facts().units / rows.groups());
  if (stretch > long_stretch && parts > 1) {
    const View totals = planner.temporary(planner.operands()[0].type, {parts, rows.sizes.rows}, {0, 1});
    rows.sizes.parts = divisor(parts);
    rows.sizes.part_length = to_int(round_up(ceil_div(rows.sizes.length, parts), 4));
    rows.sizes.flags = 2;
    planner.launch(rows.launch("reduce", program), rows.sizes, Planner::plain_target(totals, {{0, 1}}));
    const float count = rows.sizes.factor;
    rows = Rows(planner, totals, {0});
    rows.sizes.factor = count;
    rows.sizes.flags = 1;
  }
  planner.launch(rows.launch("reduce", program), rows.sizes, planner.target(result_axes));
}

PlanFunction compile_reduction(Draft& draft) {
  const ElementType type = draft.node.output().type();
  const Reduction reduction = reduction_of(draft.node);
  Source source = row_source("reduce.cl");
  source.define("CONVERT_SATURATING", type == f32 ? "" : "convert_" + std::string(opencl_type(type)) + "_sat");
  source.define("IDENTITY", reduction.identity).define("FOLD(a, b)", reduction.fold);
  source.define("TERM(x)", reduction.term).define("RESULT_OF(x)", reduction.result);
  return [program = draft.chained(std::move(source))](Planner& planner) { plan_reduction(planner, program); };
}

PlanFunction compile_softmax(Draft& draft) {
  return [program = draft.chained(row_source("softmax.cl"))](Planner& planner) {
    Rows rows(planner, planner.input(0), {planner.attributes().integer("axis")});
    rows.sizes.flags = planner.layer().op == &LogSoftmax ? 1 : 0;
    planner.launch(rows.launch("softmax", program), rows.sizes, planner.target(rows.axes));
  };
}

PlanFunction compile_norm(Draft& draft) {
  return [program = draft.chained(row_source("normalize.cl"))](Planner& planner) {
    const Attributes& attributes = planner.attributes();
    Rows rows(planner, planner.input(0), planner.integers(1));
    rows.sizes.flags =
        (attributes.flag("normalize_variance") ? 1 : 0) + (attributes.text("eps_mode") == "inside_sqrt" ? 0 : 2);
    rows.sizes.bias = static_cast<float>(attributes.real("eps"));
    planner.launch(rows.launch("normalize", program), rows.sizes, planner.target(rows.axes));
  };
}

PlanFunction compile_local_response(Draft& draft) {
  return [program = draft.chained({{"local_response.cl"}, sizeof(RowSizes)})](Planner& planner) {
    const Attributes& attributes = planner.attributes();
    Rows rows(planner, planner.input(0), planner.integers(1));
    const Index size = attributes.integer("size");
    rows.sizes.length = to_int(std::min<Index>((size - 1) / 2, rows.sizes.length));
    rows.sizes.factor = static_cast<float>(attributes.real("alpha") / static_cast<double>(size));
    rows.sizes.bias = static_cast<float>(attributes.real("bias"));
    rows.sizes.exponent = static_cast<float>(attributes.real("beta"));
    const Target target = planner.target(rows.axes);
    planner.launch({"local_response", program, target.quads(), {rows.x}}, rows.sizes, target);
  };
}

/// A reversed sum is a forward one between two views that run backwards.
PlanFunction compile_cumulative_sum(Draft& draft) {
  return [program = draft.chained(row_source("cumulative_sum.cl"))](Planner& planner) {
    const Index axis = normalize_axis(planner.integers(1).front(), planner.operands()[0].rank());
    const auto walked = [&](const View& view) {
      return planner.attributes().flag("reverse") ? view.sliced(axis, view.shape[axis] - 1, view.shape[axis], -1)
                                                  : view;
    };
    Rows rows(planner, walked(planner.input(0)), {axis});
    rows.sizes.flags = planner.attributes().flag("exclusive") ? 1 : 0;
    planner.launch(rows.launch("cumulative_sum", program), rows.sizes,
                   Planner::plain_target(walked(planner.output(rows.axes)), rows.axes));
  };
}

PlanFunction compile_top_k(Draft& draft) {
  return [program = draft.chained(row_source("top_k.cl"))](Planner& planner) {
    Rows rows(planner, planner.input(0), {planner.attributes().integer("axis")});
    rows.sizes.flags = planner.attributes().text("mode") == "min" ? 1 : 0;
    Launch launch = rows.launch("top_k", program);
    launch.inputs.push_back(planner.bind(planner.output(rows.axes, 1), rows.axes));
    planner.launch(std::move(launch), rows.sizes, planner.target(rows.axes));
  };
}

std::string reals_and_integers(const Node& node, const Readers& readers) {
  if (node.is(TopK) && node.attributes.text("sort") == "index") return "it sorts only by value";
  return is_float(node.inputs[0].type()) ? reals_only(node, readers) : "";
}

std::string local_response_refusal(const Node& node, const Readers& readers) {
  return element_count(node.inputs[1].shape()) == 1 ? reals_only(node, readers) : "it normalises along one axis only";
}

}  // namespace

std::vector<Family> row_families() {
  return {{{&ReduceSum, &ReduceMax, &ReduceMin, &ReduceProd, &ReduceLogicalAnd, &ReduceLogicalOr},
           compile_reduction,
           reals_and_integers},
          {{&ReduceMean, &ReduceL1, &ReduceL2}, compile_reduction},
          {{&Softmax, &LogSoftmax}, compile_softmax},
          {{&MVN}, compile_norm},
          {{&LRN}, compile_local_response, local_response_refusal},
          {{&CumSum}, compile_cumulative_sum, reals_and_integers, false},
          {{&TopK}, compile_top_k, reals_and_integers, false}};
}

}  // namespace tercet::gpu

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "plugins/cpu/layers/kernels.hpp"
#include "plugins/cpu/planner.hpp"
#include "plugins/cpu/simd/taps.hpp"
#include "tercet/plugin/ops.hpp"

namespace tercet::cpu {
namespace {

/// Longer reductions go in rounds: that bounds the rounding error, and gives every thread a part.
constexpr Index max_terms = 256;
constexpr Index max_row_terms = 4096;

/// A dense tensor as [outer][terms][inner].
struct Extent {
  Index outer, terms, inner;
};

/// Reduces each of `parts` stretches of the terms, which gives [outer][parts][inner].
void plan_round(Planner& planner, Combine combine, Address from, Extent extent, Index parts, float scale, Address to) {
  Ints offsets = axis_range(0, extent.inner == 1 ? 0 : ceil_div(extent.terms, parts));
  for (Index& offset : offsets) offset *= extent.inner;
  const std::size_t table_bytes = offsets.size() * sizeof(Index);
  const bool has_short_rows = extent.inner == 1 && parts == 1 && extent.terms < vector_unit().lanes;
  const auto run = [=](const Frame& frame) {
    frame.workers.for_ranges(
        extent.outer * parts, extent.terms / parts * extent.inner, [&](Index begin, Index end, int) {
          if (has_short_rows) {
            return combine_short_rows(combine, frame.at(from) + begin * extent.terms, extent.terms, end - begin, scale,
                                      frame.at(to) + begin);
          }
          for (Index item = begin; item < end; ++item) {
            const Index first = extent.terms * (item % parts) / parts;
            const Index count = extent.terms * (item % parts + 1) / parts - first;
            const float* const x = frame.at(from) + (item / parts * extent.terms + first) * extent.inner;
            float* const out = frame.at(to) + item * extent.inner;
            if (extent.inner == 1) {
              *out = combine_row(combine, x, count) * scale;
            } else {
              combine_taps({combine, x, 0, offsets.data(), count, out, 0, 1, extent.inner, scale});
            }
          }
        });
  };
  planner.add_step("reduce", run, 0, table_bytes);
}

/// Adds a step that applies a function to each of `size` contiguous floats, with itself as any second operand.
void plan_map(Planner& planner, const Op& op, Address from, Address to, Index size) {
  planner.add_step("pointwise", [=, function = pointwise_of(op)](const Frame& frame) {
    frame.workers.for_ranges(size, 1, [&](Index begin, Index end, int) {
      const Rows x{frame.at(from) + begin};
      apply_pointwise({function, x, x, frame.at(to) + begin, 0, 1, end - begin});
    });
  });
}

/// The input's own order if the reduced axes are neighbours in it, and else one with them innermost.
Order reduction_order(const View& x, const Ints& axes) {
  Order order = x.order();
  const auto reduced = [&](Index axis) { return x.shape[axis] != 1 && std::ranges::count(axes, axis) != 0; };
  const auto run_end = std::find_if_not(std::ranges::find_if(order, reduced), order.end(), reduced);
  return std::none_of(run_end, order.end(), reduced) ? order : with_innermost(order, axes);
}

/// For an order that `reduction_order` gave.
Extent extent_of(const View& x, const Order& order, const Ints& axes) {
  const Index terms = x.size(axes);
  Index inner = 1;
  for (auto axis = order.rbegin(); axis != order.rend() && std::ranges::count(axes, *axis) == 0; ++axis)
    inner *= x.shape[*axis];
  return {x.size() / terms / inner, terms, inner};
}

/// The output, dense in the order that the axes which remain have in `order`.
View allocate_output(Planner& planner, const Order& order, const Ints& axes) {
  const bool keeps_axes = planner.output_shape().size() == order.size();
  return planner.output(Layout::dense(keeps_axes ? order : without_axes(order, axes)));
}

void plan_reduction(Planner& planner, Combine combine) {
  const View source = planner.input(0);
  if (source.size() == 0) return plan_reference(planner);
  const Op* const op = planner.layer().op;
  const Ints axes = normalize_axes(planner.integers(1), source.rank());
  const Order order = reduction_order(source, axes);
  Address from = planner.arranged(source, Layout::dense(order)).address;
  const auto temporary = [&](Index size) { return planner.temporary(f32, {size}, {0}).address; };
  if (op == &ops::ReduceL1 || op == &ops::ReduceL2) {
    const Address terms = temporary(source.size());
    plan_map(planner, op == &ops::ReduceL1 ? ops::Abs : ops::Multiply, from, terms, source.size());
    from = terms;
  }

  Extent extent = extent_of(source, order, axes);
  const float scale = op == &ops::ReduceMean ? 1.F / static_cast<float>(extent.terms) : 1.F;

  // One part for each thread keeps a pooled feature map in the caches that it was written to.
  const bool shared =
      extent.outer < planner.threads() && extent.terms >= 16 * planner.threads() && source.size() >= 16384;
  Index parts = ceil_div(extent.terms, extent.inner == 1 ? max_row_terms : max_terms);
  for (parts = shared ? round_up(parts, planner.threads()) : parts; parts > 1; parts = ceil_div(parts, max_terms)) {
    const Address partial = temporary(extent.outer * parts * extent.inner);
    plan_round(planner, combine, std::exchange(from, partial), extent, parts, 1, partial);
    extent.terms = parts;
  }
  const View out = allocate_output(planner, order, axes);
  plan_round(planner, combine, from, extent, 1, scale, out.address);
  if (op == &ops::ReduceL2) plan_map(planner, ops::Sqrt, out.address, out.address, out.size());
}

/// Gives these elements of [outer][inner].
template <class T, auto Operation, class Total>
void fold_columns(const T* from, Extent extent, Span results, T* to) {
  constexpr Index most_columns = 256;
  const auto [outer, terms, inner] = extent;
  for (Index first = results.begin, columns = 0; first < results.end; first += columns) {
    const T* const x = from + first / inner * terms * inner + first % inner;
    columns = std::min({most_columns, inner - first % inner, results.end - first});
    std::array<Total, most_columns> totals;
    std::copy_n(x, columns, totals.begin());
    for (Index term = 1; term < terms; ++term)
      std::transform(totals.begin(), totals.begin() + columns, x + term * inner, totals.begin(), Operation);
    std::transform(totals.begin(), totals.begin() + columns, to + first,
                   [](Total total) { return static_cast<T>(total); });
  }
}

/// Takes the terms one by one, into a `Total`: for integers and masks, and for products, whose parts would overflow
/// f32.
template <class T, auto Operation, class Total = T>
void plan_fold(Planner& planner) {
  const View source = planner.input(0);
  if (source.size() == 0) return plan_reference(planner);
  const Ints axes = normalize_axes(planner.integers(1), source.rank());
  const Order order = reduction_order(source, axes);
  const Extent extent = extent_of(source, order, axes);
  const Address from = planner.arranged(source, Layout::dense(order)).address;
  const Address to = allocate_output(planner, order, axes).address;
  planner.add_step("reduce", [=](const Frame& frame) {
    frame.workers.for_ranges(extent.outer * extent.inner, extent.terms, [&](Index begin, Index end, int) {
      if (extent.inner > 1)
        return fold_columns<T, Operation, Total>(frame.at<T>(from), extent, {begin, end}, frame.at<T>(to));
      for (Index item = begin; item < end; ++item) {
        const T* const x = frame.at<T>(from) + item * extent.terms;
        frame.at<T>(to)[item] = static_cast<T>(std::accumulate(x + 1, x + extent.terms, Total{*x}, Operation));
      }
    });
  });
}

template <class T>
std::optional<Kernel> select_integer_reduction(const Node& node) {
  using Bits = std::make_unsigned_t<T>;
  if (node.is(ops::ReduceSum)) return Kernel{plan_fold<Bits, std::plus<Bits>{}>};
  if (node.is(ops::ReduceProd)) return Kernel{plan_fold<Bits, std::multiplies<Bits>{}>};
  if (node.is(ops::ReduceMax)) return Kernel{plan_fold<T, [](T a, T b) { return std::max(a, b); }>};
  if (node.is(ops::ReduceMin)) return Kernel{plan_fold<T, [](T a, T b) { return std::min(a, b); }>};
  return std::nullopt;
}

}  // namespace

std::optional<Kernel> select_reduction(const Node& node, const Compilation& /*compilation*/) {
  if (node.is(ops::ReduceLogicalAnd)) return Kernel{plan_fold<bool, std::logical_and<bool>{}>};
  if (node.is(ops::ReduceLogicalOr)) return Kernel{plan_fold<bool, std::logical_or<bool>{}>};
  if (node.output().type() == i32) return select_integer_reduction<std::int32_t>(node);
  if (node.output().type() == i64) return select_integer_reduction<std::int64_t>(node);
  if (node.output().type() != f32) return std::nullopt;
  if (node.is(ops::ReduceProd)) return Kernel{plan_fold<float, std::multiplies<double>{}, double>};
  const auto kernel = [](Combine combine) {
    return Kernel{[combine](Planner& planner) { plan_reduction(planner, combine); }};
  };
  if (node.is(ops::ReduceMax)) return kernel(Combine::maximum);
  if (node.is(ops::ReduceMin)) return kernel(Combine::minimum);
  if (node.is(ops::ReduceSum) || node.is(ops::ReduceMean) || node.is(ops::ReduceL1) || node.is(ops::ReduceL2)) {
    return kernel(Combine::sum);
  }
  return std::nullopt;
}

}  // namespace tercet::cpu

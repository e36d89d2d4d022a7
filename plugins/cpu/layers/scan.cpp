// Ops that walk along an axis with a running result.
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "plugins/cpu/layers/kernels.hpp"
#include "plugins/cpu/loop_nest.hpp"
#include "plugins/cpu/planner.hpp"
#include "tercet/plugin/ops.hpp"

namespace tercet::cpu {
namespace {

/// The lines of a view that run along one axis.
template <class T>
struct Lines {
  Address address;
  AxisWalk starts;
  Index size;
  Index stride;

  /// `order` is that in which the other axes are walked.
  Lines(const View& view, Index axis, Order order)
      : address(view.address),
        starts(view, (std::erase(order, axis), order)),
        size(view.shape[axis]),
        stride(view.strides[axis]) {}

  T* line(const Frame& frame, Index index) const { return frame.at<T>(address) + starts.offset(index); }
};

/// `Count` lines, each of which starts one element after the last.
template <Index Count, class Total, class T>
void sum_neighbours(const T* terms, Index terms_stride, T* sums, Index sums_stride, Index size, bool exclusive) {
  std::array<Total, Count> totals{};
  for (Index place = 0; place < size; ++place, terms += terms_stride, sums += sums_stride) {
    const std::array before = totals;
    for (Index line = 0; line < Count; ++line) totals[line] += static_cast<Total>(terms[line]);
    for (Index line = 0; line < Count; ++line) sums[line] = static_cast<T>(exclusive ? before[line] : totals[line]);
  }
}

/// `Total` is wider than a float, and has no sign for an integer, so that it wraps around.
template <class T, class Total>
void plan_cumulative_sum(Planner& planner) {
  View x = planner.input(0);
  const Order order = x.order();
  View y = planner.output(Layout::matrix(order));
  const Index axis = normalize_axis(to_integers(planner.operands()[1].value).front(), x.rank());
  if (planner.attributes().flag("reverse")) {
    x = x.sliced(axis, x.shape[axis] - 1, x.shape[axis], -1);
    y = y.sliced(axis, y.shape[axis] - 1, y.shape[axis], -1);
  }
  planner.add_step("cumulative_sum", [from = Lines<T>(x, axis, order), to = Lines<T>(y, axis, order),
                                      exclusive = planner.attributes().flag("exclusive")](const Frame& frame) {
    frame.workers.for_ranges(from.starts.size(), 4 * from.size, [&](Index begin, Index end, int) {
      while (begin < end) {
        const Index neighbours = std::min({from.starts.run_from(begin), to.starts.run_from(begin), end - begin});
        const auto sum = [&]<Index Count>() {
          sum_neighbours<Count, Total>(from.line(frame, begin), from.stride, to.line(frame, begin), to.stride,
                                       from.size, exclusive);
          begin += Count;
        };
        if (neighbours >= 16) {
          sum.template operator()<16>();
        } else if (neighbours >= 4) {
          sum.template operator()<4>();
        } else {
          sum.template operator()<1>();
        }
      }
    });
  });
}

template <class T>
struct Candidate {
  T value;
  Index index;
};

/// NaN counts as the largest value, and the lower index wins a tie.
template <class T, bool Largest>
bool comes_before(const Candidate<T>& a, const Candidate<T>& b) {
  const auto above = [](T x, T y) { return x > y || (std::isnan(x) && !std::isnan(y)); };
  if (above(a.value, b.value)) return Largest;
  return above(b.value, a.value) ? !Largest : a.index < b.index;
}

/// Leaves the best `best.size()` in order. They are kept in a heap, whose worst turns most others away at once.
template <class T, bool Largest>
void select_best(const T* line, Index size, Index stride, std::span<Candidate<T>> best) {
  constexpr auto before = [](const Candidate<T>& a, const Candidate<T>& b) { return comes_before<T, Largest>(a, b); };
  for (Index place = 0; place < std::ssize(best); ++place) best[place] = {line[place * stride], place};
  std::ranges::make_heap(best, before);
  for (Index place = std::ssize(best); place < size; ++place) {
    const Candidate<T> next{line[place * stride], place};
    if (Largest ? next.value <= best.front().value : next.value >= best.front().value) continue;
    if (!before(next, best.front())) continue;
    std::ranges::pop_heap(best, before);
    best.back() = next;
    std::ranges::push_heap(best, before);
  }
  std::ranges::sort_heap(best, before);
}

template <class T, class Place>
void plan_top(Planner& planner) {
  const View x = planner.input(0);
  const Order order = x.order();
  const Index axis = normalize_axis(planner.attributes().integer("axis"), x.rank());
  const Lines<T> from(x, axis, order);
  const Lines<T> values(planner.output(Layout::matrix(order), 0), axis, order);
  const Lines<Place> places(planner.output(Layout::matrix(order), 1), axis, order);
  const auto select = planner.attributes().text("mode") == "max" ? select_best<T, true> : select_best<T, false>;
  planner.reserve_scratch(values.size * sizeof(Candidate<T>));
  planner.add_step("top_k", [=, by_index = planner.attributes().text("sort") == "index"](const Frame& frame) {
    frame.workers.for_ranges(from.starts.size(), 8 * from.size, [&](Index begin, Index end, int worker) {
      const std::span best(frame.scratch<Candidate<T>>(worker), values.size);
      for (Index index = begin; index < end; ++index) {
        select(from.line(frame, index), from.size, from.stride, best);
        if (by_index) std::ranges::sort(best, {}, &Candidate<T>::index);
        T* const value = values.line(frame, index);
        Place* const place = places.line(frame, index);
        for (Index rank = 0; rank < values.size; ++rank) {
          value[rank * values.stride] = best[rank].value;
          place[rank * places.stride] = static_cast<Place>(best[rank].index);
        }
      }
    });
  });
}

template <class T>
Kernel top_kernel(const Node& node) {
  return {node.output(1).type() == i32 ? plan_top<T, std::int32_t> : plan_top<T, std::int64_t>};
}

}  // namespace

std::optional<Kernel> select_scan(const Node& node, const Compilation& /*compilation*/) {
  const ElementType type = node.output().type();
  if (node.is(ops::TopK) && type == f32) return top_kernel<float>(node);
  if (node.is(ops::TopK) && type == i32) return top_kernel<std::int32_t>(node);
  if (node.is(ops::TopK) && type == i64) return top_kernel<std::int64_t>(node);
  if (!node.is(ops::CumSum) || node.inputs.size() < 2 || !node.inputs[1].known()) return std::nullopt;
  if (type == f32) return Kernel{plan_cumulative_sum<float, double>};
  if (type == i32) return Kernel{plan_cumulative_sum<std::int32_t, std::uint32_t>};
  if (type == i64) return Kernel{plan_cumulative_sum<std::int64_t, std::uint64_t>};
  return std::nullopt;
}

}  // namespace tercet::cpu

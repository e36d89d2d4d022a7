#include "tercet/plugin/resampling.hpp"

#include <algorithm>

#include "plugins/cpu/layers/kernels.hpp"
#include "plugins/cpu/planner.hpp"
#include "plugins/cpu/simd/taps.hpp"
#include "tercet/plugin/ops.hpp"

namespace tercet::cpu {
namespace {

/// Both views are dense in `order`.
void plan_axis(Planner& planner, const View& from, const View& to, const Order& order, ResampledAxis table) {
  const Index inner = from.size({std::ranges::find(order, table.axis) + 1, order.end()});
  const Index source_span = from.shape[table.axis] * inner;
  const Index positions = to.shape[table.axis];
  const Index lines = to.size() / inner;
  for (Index& source : table.sources) source *= inner;
  const std::size_t table_bytes = table.sources.size() * (sizeof(Index) + sizeof(float));
  auto run = [=, table = std::move(table), x = from.address, y = to.address](const Frame& frame) {
    frame.workers.for_ranges(lines, inner * table.taps, [&](Index begin, Index end, int) {
      const float* source = frame.at(x) + begin / positions * source_span;
      for (Index line = begin, position = begin % positions; line < end; ++line, ++position) {
        if (position == positions) {
          position = 0;
          source += source_span;
        }
        const Index* const offsets = &table.sources[position * table.taps];
        const float* const weights = &table.weights[position * table.taps];
        float* const out = frame.at(y) + line * inner;
        if (inner > 1) {
          combine_taps({Combine::weighted_sum, source, 0, offsets, table.taps, out, 0, 1, inner, 1, weights});
          continue;
        }
        float sum = 0;
        for (Index tap = 0; tap < table.taps; ++tap) sum += weights[tap] * source[offsets[tap]];
        *out = sum;
      }
    });
  };
  planner.add_step("resample", std::move(run), 0, table_bytes);
}

void plan_interpolation(Planner& planner) {
  std::vector<ResampledAxis> tables = resolve_resampling(planner.operands());
  View x = planner.input(0);
  if (x.size() == 0) return plan_reference(planner);
  if (tables.empty()) return planner.forward(x);
  const Order order = x.order();
  const Shape target = planner.output_shape();
  x = planner.arranged(x, Layout::dense(order));
  // The inner axes have the short runs, so they go first while a growing tensor is small, and last if it shrinks.
  const Ints depth = inverse_permutation(order);
  const Index direction = element_count(target) > x.size() ? -1 : 1;
  std::ranges::sort(tables, {}, [&](const ResampledAxis& table) { return direction * depth[table.axis]; });

  for (ResampledAxis& table : tables) {
    Shape shape = x.shape;
    shape[table.axis] = target[table.axis];
    View next = &table == &tables.back() ? planner.output(Layout::dense(order)) : planner.temporary(f32, shape, order);
    plan_axis(planner, x, next, order, std::move(table));
    x = std::move(next);
  }
}

}  // namespace

std::optional<Kernel> select_resampling(const Node& node, const Compilation& /*compilation*/) {
  if (!node.is(ops::Interpolate) || node.output().type() != f32) return std::nullopt;
  return Kernel{plan_interpolation};
}

}  // namespace tercet::cpu

#include "tercet/plugin/resampling.hpp"

#include <algorithm>

#include "plugins/cpu/layers/kernels.hpp"
#include "plugins/cpu/planner.hpp"
#include "plugins/cpu/simd/taps.hpp"
#include "tercet/plugin/ops.hpp"

namespace tercet::cpu {
namespace {

/// A picture's channels are too few to pay for the call of a vector kernel.
constexpr Index few_channels = 3;

void blend_bytes(const std::uint8_t* source, const Index* offsets, const float* weights, Index taps, Index count,
                 float* __restrict out) {
  std::fill_n(out, count, 0.F);
  for (Index tap = 0; tap < taps; ++tap) {
    const std::uint8_t* const bytes = source + offsets[tap];
    const float weight = weights[tap];
    for (Index index = 0; index < count; ++index) out[index] += weight * static_cast<float>(bytes[index]);
  }
}

/// `from` may be u8. Both views are dense in `order`.
void plan_axis(Planner& planner, const View& from, const View& to, const Order& order, ResampledAxis table) {
  const Index inner = from.size({std::ranges::find(order, table.axis) + 1, order.end()});
  const Index source_span = from.shape[table.axis] * inner;
  const Index positions = to.shape[table.axis];
  const Index lines = to.size() / inner;
  for (Index& source : table.sources) source *= inner;
  const std::size_t table_bytes = table.sources.size() * (sizeof(Index) + sizeof(float));
  auto run = [=, table = std::move(table), reads_bytes = from.type == u8, x = from.address,
              y = to.address](const Frame& frame) {
    frame.workers.for_ranges(lines, inner * table.taps, [&](Index begin, Index end, int) {
      Index start = begin / positions * source_span;
      for (Index line = begin, position = begin % positions; line < end; ++line, ++position) {
        if (position == positions) {
          position = 0;
          start += source_span;
        }
        const Index* const offsets = &table.sources[position * table.taps];
        const float* const weights = &table.weights[position * table.taps];
        float* const out = frame.at(y) + line * inner;
        if (reads_bytes) {
          blend_bytes(frame.at<std::uint8_t>(x) + start, offsets, weights, table.taps, inner, out);
          continue;
        }
        const float* const source = frame.at(x) + start;
        if (inner > few_channels) {
          combine_taps({Combine::weighted_sum, source, 0, offsets, table.taps, out, 0, 1, inner, 1, weights});
          continue;
        }
        for (Index channel = 0; channel < inner; ++channel) {
          float sum = 0;
          for (Index tap = 0; tap < table.taps; ++tap) sum += weights[tap] * source[offsets[tap] + channel];
          out[channel] = sum;
        }
      }
    });
  };
  planner.add_step("resample", std::move(run), 0, table_bytes);
}

void plan_interpolation(Planner& planner) {
  std::vector<ResampledAxis> tables = resolve_resampling(planner.operands());
  View x = planner.input(0);
  if (x.size() == 0) return plan_reference(planner);
  if (tables.empty() && x.type == f32) return planner.forward(x);
  if (tables.empty()) tables.push_back({0, 1, axis_range(0, x.shape[0]), std::vector<float>(x.shape[0], 1)});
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

/// A frame that shrinks is mostly never read, so its bytes are handed to the resampling as they are.
void plan_bytes(Planner& planner) {
  const View bytes = planner.input(0);
  planner.forward(bytes.size() > 0 ? bytes : planner.temporary(f32, bytes.shape, bytes.order()));
}

bool converts_for_resampling(const Node& node, const Readers& readers) {
  if (!node.is(ops::Convert) || node.inputs[0].type() != u8 || node.output().type() != f32) return false;
  const Node* const reader = readers.only(node.output());
  return reader != nullptr && reader->is(ops::Interpolate) && reader->inputs[0] == node.output() &&
         node.output().rank() > 0;
}

}  // namespace

std::optional<Kernel> select_resampling(const Node& node, const Compilation& compilation) {
  if (converts_for_resampling(node, compilation.readers)) return Kernel{plan_bytes};
  if (!node.is(ops::Interpolate) || node.output().type() != f32) return std::nullopt;
  return Kernel{plan_interpolation};
}

}  // namespace tercet::cpu

#include "plugins/cpu/layers/vector_product.hpp"

#include <atomic>
#include <cmath>

#include "plugins/cpu/chain.hpp"
#include "plugins/cpu/simd/dots.hpp"
#include "plugins/cpu/simd/rearrange.hpp"
#include "plugins/cpu/simd/taps.hpp"

namespace tercet::cpu {
namespace {

/// Rows of weights this long are fetched at full speed, wherever the next one is.
constexpr Index panel_vectors = 128;
/// The rows that are summed in registers at a time: each is a stream for the processor's prefetcher to follow.
constexpr Index streams = 8;
constexpr Index page_bytes = 4096;

/// Zero times infinity or NaN is NaN, so such weights must all be multiplied.
bool are_finite(const Tensor& weights, Workers& workers) {
  std::atomic<bool> finite = true;
  const std::span<const float> all = weights.data<float>();
  workers.for_ranges(std::ssize(all), 1, [&](Index begin, Index end, int) {
    if (!std::isfinite(combine_row(Combine::sum, &all[begin], end - begin))) finite = false;
  });
  return finite;
}

struct VectorStep {
  Address x;
  Index depth;
  const float* weights;
  Panels panels;
  bool skips_zeros;
  Destination out;

  void operator()(const Frame& frame) const {
    frame.workers.for_each(panels.count(), [&](Index panel, int worker) {
      auto* const offsets = frame.scratch<Index>(worker);
      auto* const factors = reinterpret_cast<float*>(offsets + depth);
      const float* const row = frame.at(x);
      const Index width = panels.width(panel);
      Index count = 0;
      for (Index term = 0; term < depth; ++term) {
        offsets[count] = term * width;
        factors[count] = row[term];
        count += row[term] != 0 || !skips_zeros ? 1 : 0;
      }
      const Index column = panels.first_column(panel);
      // Rows shorter than a page share their streams.
      const Index together = width * Index{sizeof(float)} < page_bytes ? 3 * streams : streams;
      for (Index first = 0; first == 0 || first < count; first += together) {
        combine_taps({.combine = Combine::weighted_sum,
                      .x = weights + column * depth,
                      .offsets = offsets + first,
                      .count = std::min(together, count - first),
                      .out = out.at(frame, 0, column),
                      .pixels = 1,
                      .channels = panels.columns(panel),
                      .weights = factors + first,
                      .accumulate = first > 0});
      }
      out.complete(frame, 0, column, 1, panels.columns(panel));
    });
  }
};

}  // namespace

Kernel vector_product(const MatrixSource& source, Index columns, const Tensor& weights,
                      const Compilation& compilation) {
  const Index vectors_each = ceil_div(ceil_div(columns, vector_unit().lanes), compilation.threads);
  const Packing packing{source, Panels(columns, compilation.threads, std::min(vectors_each, panel_vectors))};
  const Tensor packed = packing.pack(weights, compilation);
  const Tensor finite = compilation.packer.pack("finite", {}, u8, {}, [&](const Tensor& flag) {
    flag.data<std::uint8_t>()[0] = are_finite(packed, compilation.workers) ? 1 : 0;
  });
  return {[=, panels = packing.panels, skips_zeros = finite.data<std::uint8_t>()[0] != 0](Planner& planner) {
            const Address x = planner.dense_input(0).address;
            const Destination out(planner, Layout::matrix(row_major(planner.output_shape().size())), false);
            planner.reserve_scratch(source.depth() * (sizeof(Index) + sizeof(float)));
            planner.add_step("vector_product",
                             VectorStep{x, source.depth(), packed.data<float>().data(), panels, skips_zeros, out},
                             planner.macs());
          },
          true, 1};
}

std::optional<Kernel> column_dots(const MatrixSource& source, Index columns, const Tensor& weights,
                                  const Compilation& compilation) {
  const Index depth = source.depth();
  const Index lanes = vector_unit().lanes;
  if (columns == 0 || columns > 2 * lanes || depth < 8 * lanes) return std::nullopt;
  const Index stride = round_up(depth, lanes);
  const Tensor packed = compilation.packer.pack("columns", {weights}, f32, {columns, stride}, [&](const Tensor& to) {
    rearrange({weights.data<float>().data(), source.column_stride, source.channel_stride, to.data<float>().data(),
               stride, columns, depth, true});
  });
  return Kernel{[=](Planner& planner) {
                  const Address x = planner.dense_input(0).address;
                  const std::size_t column_axes = planner.operands()[1].rank() == 1 ? 0 : 1;
                  const Destination out(planner, Layout::matrix(row_major(planner.output_shape().size()), column_axes),
                                        false);
                  const auto run = [=, rows = packed.data<float>().data()](const Frame& frame) {
                    dot_products(frame.at(x), depth, rows, stride, columns, out.at(frame, 0, 0));
                    out.complete(frame, 0, 0, 1, columns);
                  };
                  planner.add_step("column_dots", run, planner.macs());
                },
                true, 1};
}

}  // namespace tercet::cpu

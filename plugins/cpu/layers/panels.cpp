#include "plugins/cpu/layers/panels.hpp"

#include "plugins/cpu/layers/packed_weights.hpp"
#include "plugins/cpu/simd/rearrange.hpp"
#include "tercet/plugin/memory.hpp"

namespace tercet::cpu {
namespace {

constexpr Index strip_elements = Index{1} << 20U;

}  // namespace

Panels::Panels(Index columns, int threads, Index most_vectors)
    : columns_(columns),
      lanes_(vector_unit().lanes),
      vectors_(ceil_div(columns, lanes_)),
      count_(std::max<Index>(ceil_div(vectors_, most_vectors), 1)) {
  // Three quarters of the width fill the registers as well as all of it.
  if (const Index shared = round_up(count_, threads); vectors_ * 4 >= shared * most_vectors * 3) count_ = shared;
}

void pack_panel(const MatrixSource& source, const float* matrix, const Panels& panels, Index panel, float* to) {
  const float* const from = matrix + panels.first_column(panel) * source.column_stride;
  const Index width = panels.width(panel);
  const Index columns = panels.columns(panel);
  // The columns of a huge panel leave memory as they are packed, so that the weights are never there twice.
  const Index strip = round_up(ceil_div(strip_elements, std::max<Index>(source.depth(), 1)), vector_unit().lanes);
  if (source.taps == 1 && source.channel_stride == 1 && strip < columns) {
    for (Index first = 0; first < columns; first += strip) {
      const Index count = std::min(strip, columns - first);
      const float* const start = from + first * source.column_stride;
      rearrange({start, 1, source.column_stride, to + first, width, source.channels, count, true});
      release_mapped_pages(std::as_bytes(std::span(start, (count - 1) * source.column_stride + source.channels)));
    }
    return;
  }
  if (source.taps == 1) {
    return rearrange({from, source.channel_stride, source.column_stride, to, width, source.channels, columns, true});
  }
  for (Index channel = 0; channel < source.channels; ++channel) {
    rearrange({from + channel * source.channel_stride, 1, source.column_stride, to + channel * width,
               source.channels * width, source.taps, columns, true});
  }
}

Tensor Packing::pack(const Tensor& weights, const Compilation& compilation) const {
  return pack_weights(Arithmetic::plain, *this, weights, compilation).words;
}

Address Packing::plan(Planner& planner, Address matrices) const {
  const Address packed = planner.temporary(f32, {std::ssize(starts), packed_size()}, row_major(2)).address;
  planner.add_step(
      "pack",
      [packing = *this, layout = PanelLayout(Arithmetic::plain, panels, source.depth()), matrices,
       packed](const Frame& frame) {
        const auto pack_one = [&packing, from = frame.at(matrices)](Index matrix, Index panel, float* to) {
          pack_panel(packing.source, from + packing.starts[matrix], packing.panels, panel, to);
        };
        write_plain_panels(layout, std::ssize(packing.starts), pack_one, frame.at(packed), frame.workers);
      },
      0, starts.size() * sizeof(Index));
  return packed;
}

}  // namespace tercet::cpu

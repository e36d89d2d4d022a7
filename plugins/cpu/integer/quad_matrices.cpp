#include "plugins/cpu/integer/quad_matrices.hpp"

#include <algorithm>

#include "plugins/cpu/layers/product.hpp"

namespace tercet::cpu {
namespace {

/// A weight is at `column * column_stride + channel * channel_stride + tap`, with the columns of all groups in a row.
void pack_panel(const QuadMatrices& matrices, const SignedWeights& weights, const MatrixSource& source, Index group,
                Index panel, std::int32_t* packed) {
  const Index width = matrices.panels.width(panel);
  const Index columns = matrices.panels.columns(panel);
  const Index first = group * matrices.panels.total_columns() + matrices.panels.first_column(panel);
  std::int32_t* const words = packed + matrices.panel_start(group, panel);
  std::int32_t* const sums = packed + matrices.sums_start(group, panel);
  std::fill_n(words, matrices.depth() * width, 0);
  std::fill_n(sums, width, 0);
  for (Index tap = 0; tap < source.taps; ++tap) {
    const Index start =
        tap / matrices.taps_in_run * matrices.run_quads() * quad + tap % matrices.taps_in_run * source.channels;
    for (Index channel = 0; channel < source.channels; ++channel) {
      const Index term = start + channel;
      auto* const to = reinterpret_cast<std::int8_t*>(words + term / quad * width) + term % quad;
      const Index from = first * source.column_stride + channel * source.channel_stride + tap;
      for (Index column = 0; column < columns; ++column) {
        sums[column] += to[column * quad] = weights[from + column * source.column_stride];
      }
    }
  }
  for (Index column = 0; column < columns && !weights.zero_points().empty(); ++column) {
    sums[column] -= static_cast<std::int32_t>(source.depth() * weights.zero_points()[first + column]);
  }
}

void add_zero_points(QuadMatrices& matrices, const std::vector<std::int32_t>& zero_points) {
  const Panels& panels = matrices.panels;
  matrices.zero_points.resize(matrices.groups * panels.total_width());
  for (Index group = 0; group < matrices.groups; ++group) {
    std::copy_n(&zero_points[group * panels.total_columns()], panels.total_columns(),
                &matrices.zero_points[group * panels.total_width()]);
  }
  for (Index word = 0; word < matrices.depth(); ++word) {
    const Index unused = std::max<Index>((word % matrices.run_quads() + 1) * quad - matrices.run_bytes(), 0);
    matrices.ones.insert(matrices.ones.end(), vector_unit().lanes, 0x01010101 >> (8 * unused));
  }
}

}  // namespace

QuadMatrices pack_matrices(const Node& node, const Compilation& compilation) {
  const SignedWeights weights(node);
  const Shape& shape = weights.source().shape();
  QuadMatrices matrices;
  MatrixSource source{};
  if (shape.size() == 2) {
    source =
        node.attributes.flag("transpose_b") ? MatrixSource{shape[1], 1, shape[1]} : MatrixSource{shape[0], shape[1], 1};
  } else {
    const Index taps = element_count(std::span(shape).subspan(3));
    const Ints& dilations = node.attributes.integers("dilations");
    source = {shape[2], taps, shape[2] * taps, taps};
    matrices.groups = shape[0];
    // The three colours of a picture would leave a quarter of each quad empty.
    if (shape[0] == 1 && shape[2] % quad != 0 && (dilations.empty() || dilations.back() == 1)) {
      matrices.taps_in_run = shape.back();
    }
    matrices.runs = taps / matrices.taps_in_run;
  }
  matrices.channels = source.channels;
  matrices.panels = Panels(element_count(shape) / (source.depth() * matrices.groups), compilation.threads);
  matrices.sums_rows = std::min(waiting_sums / matrices.panels.widest() / 24 * 24, max_block_rows / 2);
  const Index panels = matrices.panels.count();
  const auto fill = [&](const Tensor& packed) {
    compilation.workers.for_each(matrices.groups * panels, [&](Index item, int) {
      pack_panel(matrices, weights, source, item / panels, item % panels, packed.data<std::int32_t>().data());
    });
  };
  matrices.packed =
      compilation.packer.pack("quads", {weights.source()}, i32, {matrices.groups, matrices.group_words()}, fill);
  if (!weights.zero_points().empty()) add_zero_points(matrices, weights.zero_points());
  return matrices;
}

}  // namespace tercet::cpu

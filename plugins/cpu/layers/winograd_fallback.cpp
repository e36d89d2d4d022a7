#include "plugins/cpu/layers/winograd_fallback.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "tercet/plugin/winograd_matrices.hpp"

namespace tercet::cpu {
namespace {

constexpr Index widest_side = 6;
/// Of a panel: four vectors of AVX-512.
constexpr Index most_channels = 64;

float input_factor(Index side, Index point, Index place) {
  static constexpr auto small = input_matrix<4>();
  static constexpr auto large = input_matrix<widest_side>();
  return side == 4 ? small[point][place] : large[point][place];
}

}  // namespace

/// A tap is what the tile's first output makes of an input that is 1 under that tap, and 0 elsewhere.
void WinogradFallback::recover_filter(Index group, Index panel, Index input, Index column, float* taps,
                                      Index stride) const {
  const PanelLayout& layout = filters_.layout;
  const float* const matrix = filters_.words.data<float>().data() + group * layout.size();
  const auto [side, filter] = form_.tile;
  if (form_.raw_filters) {
    for (Index tap = 0; tap < filter * filter; ++tap)
      taps[tap * stride] = layout.weight(matrix, panel, input * filter * filter + tap, column);
    return;
  }
  // The point at infinity does not reach the first output.
  std::array<std::array<float, widest_side>, widest_side> lines{};
  for (Index row = 0; row < side - 1; ++row) {
    for (Index point = 0; point < side - 1; ++point) {
      const float value = layout.weight(matrix, panel, (row * side + point) * form_.inputs + input, column);
      for (Index x = 0; x < filter; ++x) lines[row][x] += input_factor(side, point, x) * value;
    }
  }
  float largest = 0;
  for (Index tap = 0; tap < filter * filter; ++tap) {
    float sum = 0;
    for (Index row = 0; row < side - 1; ++row) sum += input_factor(side, row, tap / filter) * lines[row][tap % filter];
    largest = std::max(largest, std::abs(taps[tap * stride] = sum));
  }
  // What rounding leaves of a zero would give an infinity in place of a NaN.
  for (Index tap = 0; tap < filter * filter; ++tap) {
    if (std::abs(taps[tap * stride]) < largest * 0x1p-19F) taps[tap * stride] = 0;
  }
}

void WinogradFallback::recover_weights() const {
  const Panels& panels = filters_.layout.panels();
  const Index tap_size = form_.inputs * form_.outputs;
  const Index group_size = form_.tile.filter * form_.tile.filter * tap_size;
  weights_.resize(form_.groups * group_size);
  for (Index item = 0; item < form_.groups * panels.count(); ++item) {
    const Index group = item / panels.count();
    const Index panel = item % panels.count();
    for (Index input = 0; input < form_.inputs; ++input) {
      float* const first = &weights_[group * group_size + input * form_.outputs + panels.first_column(panel)];
      for (Index column = 0; column < panels.columns(panel); ++column)
        recover_filter(group, panel, input, column, first + column, tap_size);
    }
  }
}

template <class Visit>
void WinogradFallback::for_each_term(const InputTile& input, Index slice, Index top, Index left, Visit visit) const {
  const Index filter = form_.tile.filter;
  const Index stride = form_.stride;
  for (Index row = std::max<Index>(-top, 0); row < std::min(filter, input.height - top); ++row) {
    for (Index column = std::max<Index>(-left, 0); column < std::min(filter, input.width - left); ++column) {
      const float* const pixel = input.image + (top + row) * input.row_stride + (left + column) * input.pixel_stride;
      for (Index channel = 0; channel < form_.slice_inputs; ++channel) {
        // The last taps of some phases lie past the source model's filter.
        if (stride > 1 &&
            std::max(row * stride + channel / stride % stride, column * stride + channel % stride) >= kernel_)
          continue;
        visit(pixel[channel], (row * filter + column) * form_.inputs + slice * form_.slice_inputs + channel);
      }
    }
  }
}

void WinogradFallback::convolve(const Slices& input, Index group, Index first_output, const OutputTile& output) const {
  const Index terms = form_.tile.filter * form_.tile.filter * form_.inputs;
  for (Index place = 0; place < output.rows * output.columns; ++place) {
    const auto for_window = [&](auto visit) {
      for (Index slice = 0; slice < form_.slices; ++slice) {
        const InputTile tile = input(slice);
        for_each_term(tile, slice, tile.top + place / output.columns, tile.left + place % output.columns, visit);
      }
    };
    // Most such windows hold a NaN, and need no weights.
    bool has_nan = false;
    for_window([&](float value, Index) { has_nan |= std::isnan(value); });
    std::array<float, most_channels> sums;
    sums.fill(has_nan ? NAN : 0);
    if (!has_nan) {
      std::call_once(recovered_, [this] { recover_weights(); });
      for_window([&](float value, Index term) {
        const float* const weights = &weights_[(group * terms + term) * form_.outputs + first_output];
        for (Index channel = 0; channel < output.channels; ++channel) sums[channel] += value * weights[channel];
      });
    }
    const Index pixel = place / output.columns * output.image_width + place % output.columns;
    const Finish finish = output.finish.from(pixel, 0);
    for (Index channel = 0; channel < output.channels; ++channel) {
      float sum = sums[channel];
      if (finish.bias != nullptr) sum += finish.bias[channel];
      if (finish.residual != nullptr) sum += finish.residual[channel];
      output.out[pixel * output.pixel_stride + channel] = std::min(std::max(sum, finish.low), finish.high);
    }
  }
}

}  // namespace tercet::cpu

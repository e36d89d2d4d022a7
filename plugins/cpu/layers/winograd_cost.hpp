#pragma once

#include <optional>

#include "plugins/cpu/layers/convolution.hpp"
#include "plugins/cpu/simd/winograd.hpp"

namespace tercet::cpu {

/// A convolution restated as one that Winograd's tiles fit: square, and of stride 1.
struct WinogradForm {
  /// A stride of s becomes s * s times the channels, each one phase of the input, under a filter s times smaller.
  Index stride = 1;
  /// Each phase of a dilated convolution's output is a plain convolution of one phase of its input.
  Index dilation = 1;
  Index groups = 1;
  /// Each slice of a volume's output is a picture, whose channels are those of the slices under its window.
  Index slices = 1;
  /// In each group: of one slice, and of all.
  Index slice_inputs = 0;
  Index inputs = 0;
  Index outputs = 0;

  WinogradTile tile{};
  Arithmetic arithmetic = Arithmetic::plain;
  /// Whether the filters stay as they are, for `multiply_raw_filters`.
  bool raw_filters = false;

  /// Along an axis with so many outputs, in all phases.
  Index tiles_along(Index size) const;
  /// Into and out of one tile of one group.
  double transform_cycles() const;
};

/// The form with the lowest modelled time; none unless that is below `cycles_to_beat`.
std::optional<WinogradForm> choose_winograd(const Node& node, const ConvolutionFacts& facts, Precision precision,
                                            double cycles_to_beat);

}  // namespace tercet::cpu

#pragma once

#include <optional>

#include "plugins/cpu/machine_model.hpp"
#include "plugins/cpu/simd/winograd.hpp"
#include "tercet/shape.hpp"

namespace tercet::cpu {

struct WinogradChoice {
  WinogradTile tile;
  Arithmetic arithmetic = Arithmetic::plain;
  /// Whether the filters stay as they are, for `multiply_raw_filters`.
  bool raw_filters = false;
};

/// The form with the lowest modelled time for a square filter of stride 1; none where the direct product's is lower.
std::optional<WinogradChoice> choose_winograd(Index filter, Index inputs, Index outputs,
                                              const PartialShape& output_shape, Precision precision);

}  // namespace tercet::cpu

#pragma once

#include <optional>

#include "plugins/cpu/simd/winograd.hpp"
#include "tercet/shape.hpp"

namespace tercet::cpu {

/// The tile with the lowest modelled time for a square filter of stride 1; none where the direct product's is lower.
std::optional<WinogradTile> cheapest_winograd_tile(Index filter, Index inputs, Index outputs,
                                                   const PartialShape& output_shape);

}  // namespace tercet::cpu

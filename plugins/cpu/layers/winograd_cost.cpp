#include "plugins/cpu/layers/winograd_cost.hpp"

#include <algorithm>

#include "plugins/cpu/machine_model.hpp"
#include "tercet/plugin/axes.hpp"

namespace tercet::cpu {
namespace {

/// To transform one vector of one plane, into or out of a tile.
constexpr double transform_cycles = 3.5;
/// A tile must gain this much over a smaller one, or over none, to be worth its rounding error and its memory.
constexpr double least_gain = 1.05;
/// Taken for a height or a width that is not known when compiling.
constexpr Index assumed_size = 48;

}  // namespace

std::optional<WinogradTile> cheapest_winograd_tile(Index filter, Index inputs, Index outputs,
                                                   const PartialShape& output_shape) {
  const Index lanes = vector_unit().lanes;
  const auto output_vectors = static_cast<double>(ceil_div(outputs, lanes));
  const auto input_vectors = static_cast<double>(ceil_div(inputs, lanes));
  const auto tiles_of = [&](Index step) {
    return static_cast<double>(output_shape[0].value_or(1) * ceil_div(output_shape[2].value_or(assumed_size), step) *
                               ceil_div(output_shape[3].value_or(assumed_size), step));
  };
  const auto product_cycles = [&](double rows, Index matrices) {
    const double weight_vectors = static_cast<double>(matrices * inputs) * output_vectors;
    return weight_vectors *
           std::max(rows / vector_multiplies_per_cycle, lanes * sizeof(float) / weight_bytes_per_cycle);
  };

  std::optional<WinogradTile> best;
  double lowest = product_cycles(tiles_of(1), filter * filter);
  for (const Index side : {4, 6}) {
    if (side <= filter) continue;
    const WinogradTile tile{side, filter};
    const double tiles = tiles_of(tile.outputs());
    const double cycles = product_cycles(tiles, tile.planes()) +
                          tiles * tile.planes() * (input_vectors + output_vectors) * transform_cycles;
    if (cycles * least_gain < lowest) {
      best = tile;
      lowest = cycles;
    }
  }
  return best;
}

}  // namespace tercet::cpu

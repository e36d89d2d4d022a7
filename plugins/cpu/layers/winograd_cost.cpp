#include "plugins/cpu/layers/winograd_cost.hpp"

#include <algorithm>

#include "plugins/cpu/machine_model.hpp"
#include "plugins/cpu/simd/winograd_raw.hpp"
#include "tercet/plugin/axes.hpp"

namespace tercet::cpu {
namespace {

/// To transform one vector of one plane, into or out of a tile.
constexpr double transform_cycles = 3.5;
/// A tile must gain this much over a smaller one, or over none, to be worth its rounding error and its memory.
constexpr double least_gain = 1.05;
/// For one vector of raw filters, with their transform and its loads.
constexpr double raw_filter_multiplies = 250;
/// Taken for a height or a width that is not known when compiling.
constexpr Index assumed_size = 48;

}  // namespace

std::optional<WinogradChoice> choose_winograd(Index filter, Index inputs, Index outputs,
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

  std::optional<WinogradChoice> best;
  double lowest = product_cycles(tiles_of(1), filter * filter);
  const auto consider = [&](WinogradChoice choice, double cycles) {
    const WinogradTile tile = choice.tile;
    cycles += tiles_of(tile.outputs()) * tile.planes() * (input_vectors + output_vectors) * transform_cycles;
    if (cycles * least_gain >= lowest) return;
    best = choice;
    lowest = cycles;
  };
  for (const WinogradTile tile : {WinogradTile{4, filter}, WinogradTile{6, filter}}) {
    if (tile.side > filter) consider({tile}, product_cycles(tiles_of(tile.outputs()), tile.planes()));
  }
  if (filter == raw_filter_tile.filter && is_static(output_shape) &&
      tiles_of(raw_filter_tile.outputs()) <= raw_filter_tiles && vector_unit().registers >= 32) {
    consider({raw_filter_tile, true}, product_cycles(raw_filter_multiplies / (filter * filter), filter * filter));
  }
  return best;
}

}  // namespace tercet::cpu

#include "plugins/cpu/layers/winograd_cost.hpp"

#include <algorithm>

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
                                              const PartialShape& output_shape, Precision precision) {
  const Index lanes = vector_unit().lanes;
  const auto tiles_of = [&](Index step) {
    return output_shape[0].value_or(1) * ceil_div(output_shape[2].value_or(assumed_size), step) *
           ceil_div(output_shape[3].value_or(assumed_size), step);
  };
  const Index taps = filter * filter;

  std::optional<WinogradChoice> best;
  double lowest = choose_arithmetic(precision, {tiles_of(1), taps * inputs, outputs, filter}).cycles;
  const auto consider = [&](WinogradChoice choice, double cycles) {
    const Index vectors = choice.tile.planes() * (ceil_div(inputs, lanes) + ceil_div(outputs, lanes));
    cycles += static_cast<double>(tiles_of(choice.tile.outputs())) * static_cast<double>(vectors) * transform_cycles;
    if (cycles * least_gain >= lowest) return;
    best = choice;
    lowest = cycles;
  };
  for (const WinogradTile tile : {WinogradTile{4, filter}, WinogradTile{6, filter}}) {
    if (tile.side <= filter) continue;
    const auto [arithmetic, cycles] = choose_arithmetic(precision, {tiles_of(tile.outputs()), inputs, outputs});
    consider({tile, arithmetic}, static_cast<double>(tile.planes()) * cycles);
  }
  if (filter == raw_filter_tile.filter && is_static(output_shape) &&
      tiles_of(raw_filter_tile.outputs()) <= raw_filter_tiles && vector_unit().registers >= 32) {
    const auto filter_vectors = static_cast<double>(inputs * ceil_div(outputs, lanes));
    consider({raw_filter_tile, Arithmetic::plain, true},
             filter_vectors * raw_filter_multiplies / vector_multiplies_per_cycle);
  }
  return best;
}

}  // namespace tercet::cpu

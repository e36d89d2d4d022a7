#include "plugins/cpu/layers/winograd_cost.hpp"

#include <algorithm>

#include "plugins/cpu/layers/packed_weights.hpp"
#include "plugins/cpu/simd/winograd_raw.hpp"

namespace tercet::cpu {
namespace {

/// To transform one vector of one plane, into or out of a tile.
constexpr double vector_cycles = 2.7;
/// Starting on a plane costs about as much as transforming this many vectors.
constexpr Index plane_overhead = 2;
/// A tile must gain this much over a smaller one, or over none, to be worth its rounding error and its memory.
constexpr double least_gain = 1.05;
/// For one vector of raw filters, with their transform and its loads.
constexpr double raw_filter_multiplies = 250;
/// On a smaller map, the products of narrower groups are too short to hide the fetching of their operands.
constexpr Index wide_group = 48;
constexpr Index large_map = 2000;
/// Only an input as thin as a picture is worth splitting into phases.
constexpr Index most_phase_channels = 64;

/// On the last two axes.
bool is_square(const Ints& sizes) { return sizes.size() >= 2 && sizes.end()[-2] == sizes.back(); }

/// With the filter's size, and no tile chosen yet.
std::optional<WinogradForm> restate(const ConvolutionFacts& facts) {
  if (!is_square(facts.kernel) || !is_square(facts.strides) || !is_square(facts.dilations)) return std::nullopt;
  WinogradForm form{.stride = facts.strides.back(), .dilation = facts.dilations.back()};
  const bool is_volume = facts.kernel.size() == 3;
  if (facts.groups > 1 && facts.outputs <= vector_unit().lanes) return std::nullopt;
  if (form.stride > 1) {
    const bool splits = (form.stride == 2 || form.stride == 4) && form.dilation == 1 && facts.groups == 1 && !is_volume;
    if (!splits || facts.inputs * form.stride * form.stride > most_phase_channels) return std::nullopt;
  }
  form.groups = facts.groups;
  form.slices = is_volume ? facts.kernel[0] : 1;
  form.slice_inputs = facts.inputs * form.stride * form.stride;
  form.inputs = form.slices * form.slice_inputs;
  form.outputs = facts.outputs;
  form.tile.filter = ceil_div(facts.kernel.back(), form.stride);
  // Transforms of part-filled vectors cost more than so few channels save.
  if (std::max(form.inputs, form.outputs) < vector_unit().lanes) return std::nullopt;
  if (form.tile.filter < 3 || form.tile.filter > 5 || form.inputs > max_block_depth) return std::nullopt;
  return form;
}

}  // namespace

Index WinogradForm::tiles_along(Index size) const {
  return std::min(dilation, size) * ceil_div(ceil_div(size, dilation), tile.outputs());
}

double WinogradForm::transform_cycles() const {
  const Index lanes = vector_unit().lanes;
  const Index vectors = slices * ceil_div(slice_inputs, lanes) + ceil_div(outputs, lanes);
  return vector_cycles * static_cast<double>(tile.planes() * (vectors + plane_overhead));
}

std::optional<WinogradForm> choose_winograd(const Node& node, const ConvolutionFacts& facts, Precision precision,
                                            double cycles_to_beat) {
  const std::optional<WinogradForm> restated = restate(facts);
  if (!restated) return std::nullopt;
  const Index lanes = vector_unit().lanes;
  const PartialShape& shape = node.output().shape();
  const Index pictures = shape[0].value_or(1) * (shape.size() == 5 ? shape[2].value_or(assumed_size) : 1);
  const auto tiles_of = [&](const WinogradForm& form) {
    return pictures * form.tiles_along(shape.end()[-2].value_or(assumed_size)) *
           form.tiles_along(shape.back().value_or(assumed_size));
  };

  std::optional<WinogradForm> best;
  double lowest = cycles_to_beat;
  const auto consider = [&](const WinogradForm& form, double cycles) {
    cycles += static_cast<double>(tiles_of(form)) * form.transform_cycles();
    if (cycles * least_gain >= lowest) return;
    best = form;
    lowest = cycles;
  };
  WinogradForm form = *restated;
  if (form.groups > 1 && form.inputs < wide_group && facts.product_size(node).rows < large_map) return std::nullopt;
  // A tile rounds in proportion to all its taps, also those that meet only padding. On a map that may be smaller than a
  // wide filter, that is too much for 16 bits.
  const Index least_side = std::min(shape.end()[-2].value_or(1), shape.back().value_or(1));
  if (form.tile.filter > 3 && least_side < form.tile.filter) precision = Precision::f32;
  for (const Index side : {4, 6}) {
    form.tile.side = side;
    if (side <= form.tile.filter) continue;
    const auto [arithmetic, cycles] = choose_arithmetic(precision, {tiles_of(form), form.inputs, form.outputs});
    form.arithmetic = arithmetic;
    consider(form, static_cast<double>(form.tile.planes()) * cycles);
  }
  const bool as_given = form.stride == 1 && facts.groups == 1 && form.slices == 1;
  if (as_given && form.tile.filter == raw_filter_tile.filter && is_static(shape) &&
      tiles_of(form) <= raw_filter_tiles && vector_unit().registers >= 32) {
    form.arithmetic = Arithmetic::plain;
    form.raw_filters = true;
    const auto filter_vectors = static_cast<double>(form.inputs * ceil_div(form.outputs, lanes));
    consider(form, filter_vectors * raw_filter_multiplies / vector_multiplies_per_cycle);
  }
  return best;
}

}  // namespace tercet::cpu

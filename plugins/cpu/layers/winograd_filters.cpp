#include "plugins/cpu/layers/winograd_filters.hpp"

#include <atomic>
#include <cmath>

namespace tercet::cpu {
namespace {

/// The filters for the phases of the input, as [output][input][row][column].
std::vector<float> phase_filters(const WinogradForm& form, const ConvolutionFacts& facts, const float* source) {
  const Index filter = form.tile.filter;
  const Index stride = form.stride;
  std::vector<float> filters(form.outputs * form.inputs * filter * filter);
  for (Index output = 0; output < form.outputs; ++output) {
    for (Index input = 0; input < facts.inputs; ++input) {
      for (Index row = 0; row < facts.kernel[0]; ++row) {
        for (Index column = 0; column < facts.kernel[1]; ++column) {
          const Index channel = (input * stride + row % stride) * stride + column % stride;
          filters[((output * form.inputs + channel) * filter + row / stride) * filter + column / stride] = *source++;
        }
      }
    }
  }
  return filters;
}

void transform_panel(const WinogradForm& form, const float* filters, const Panels& panels, Index panel, float* to) {
  constexpr Index chunk = 16;
  const Index taps = form.tile.filter * form.tile.filter;
  const Index width = panels.width(panel);
  std::vector<float> packed(taps * chunk * width);
  for (Index first = 0, count = 0; first < form.inputs; first += count) {
    const Index channel = first % form.slice_inputs;
    count = std::min(chunk, form.slice_inputs - channel);
    const float* const from = filters + (channel * form.slices + first / form.slice_inputs) * taps;
    pack_panel({count, form.slices * taps, form.inputs * taps, taps}, from, panels, panel, packed.data());
    transform_filters(form.tile, packed.data(), count * width, to + first * width, form.inputs * width);
  }
}

}  // namespace

bool has_finite_weights(const ConvolutionFacts& facts, const Compilation& compilation) {
  const auto survey = [&](const Tensor& answer) {
    const std::span<const float> weights = facts.weights.data<float>();
    std::atomic<int> strays = 0;
    compilation.workers.for_ranges(std::ssize(weights), 1, [&](Index begin, Index end, int) {
      int found = 0;
      for (const float weight : weights.subspan(begin, end - begin)) found |= std::isfinite(weight) ? 0 : 1;
      strays |= found;
    });
    answer.data<std::int32_t>()[0] = strays;
  };
  return compilation.packer.pack("finite", {}, i32, {1}, survey).data<std::int32_t>()[0] == 0;
}

PackedWeights pack_winograd_filters(const WinogradForm& form, const ConvolutionFacts& facts,
                                    const Compilation& compilation) {
  const Index depth = facts.inputs * element_count(facts.kernel);
  if (form.raw_filters) {
    return pack_weights(Arithmetic::plain, {{depth, 1, depth}, Panels(form.outputs, 1, 1)}, facts.weights, compilation);
  }
  const Panels panels(form.outputs, form.groups == 1 ? compilation.threads : 1);
  const auto source = [&](Index group, Index panel, float* to) {
    const float* const filters = facts.weights.data<float>().data() + group * form.outputs * depth;
    if (form.stride == 1) return transform_panel(form, filters, panels, panel, to);
    transform_panel(form, phase_filters(form, facts, filters).data(), panels, panel, to);
  };
  return pack_weights(PanelLayout::of_planes(form.arithmetic, panels, form.tile.planes(), form.inputs), form.groups,
                      source, facts.weights, compilation);
}

}  // namespace tercet::cpu

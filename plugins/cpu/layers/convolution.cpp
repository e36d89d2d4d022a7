#include "plugins/cpu/layers/convolution.hpp"

#include <algorithm>

#include "plugins/cpu/layers/onednn.hpp"
#include "plugins/cpu/layers/product.hpp"
#include "tercet/plugin/ops.hpp"

namespace tercet::cpu {

ConvolutionFacts ConvolutionFacts::of(const Shape& weights_shape, bool grouped) {
  const auto sizes = weights_shape.begin() + (grouped ? 1 : 0);
  return {.groups = grouped ? weights_shape[0] : 1,
          .inputs = sizes[1],
          .outputs = sizes[0],
          .kernel = {sizes + 2, weights_shape.end()}};
}

bool ConvolutionFacts::is_dilated() const {
  return std::ranges::any_of(dilations, [](Index step) { return step != 1; });
}

Packing ConvolutionFacts::packing(int threads) const {
  const Index taps = element_count(kernel);
  Packing result{{inputs, taps, inputs * taps, taps}, Panels(outputs, threads), axis_range(0, groups)};
  for (Index& start : result.starts) start *= outputs * inputs * taps;
  return result;
}

ProductSize ConvolutionFacts::product_size(const Node& node) const {
  const Index taps = element_count(kernel);
  // Winograd's cost, with which this one is compared, takes an unknown batch for 1.
  PartialShape shape = node.output().shape();
  shape[0] = shape[0].value_or(1);
  return {expected_rows(shape, groups * outputs), taps * inputs, outputs,
          groups > 1 || is_dilated() ? taps : taps / kernel.back()};
}

Span outputs_inside(const Window& window, std::size_t axis, Index tap) {
  const Index start = tap * window.dilations[axis] - window.pads_begin[axis];
  const auto outputs_before = [&](Index place) {
    return std::min(ceil_div(std::max<Index>(place - start, 0), window.strides[axis]), window.output[axis]);
  };
  return {outputs_before(0), outputs_before(window.input[axis])};
}

std::optional<Kernel> select_convolution(const Node& node, const Compilation& compilation) {
  const bool transposed = node.is(ops::ConvolutionBackpropData) || node.is(ops::GroupConvolutionBackpropData);
  if (!transposed && !node.is(ops::Convolution) && !node.is(ops::GroupConvolution)) return std::nullopt;
  if (node.output().type() != f32) return std::nullopt;
  const Tensor& weights = node.inputs[1].known();
  if (weights.size() == 0) return transposed ? std::nullopt : std::optional(direct_convolution(node, {}, compilation));
  if (transposed) return onednn_convolution(node, compilation);

  ConvolutionFacts facts = ConvolutionFacts::of(weights.shape(), node.is(ops::GroupConvolution));
  facts.weights = weights;
  facts.strides = node.attributes.integers("strides");
  facts.strides.resize(facts.kernel.size(), 1);
  facts.dilations = node.attributes.integers("dilations");
  facts.dilations.resize(facts.kernel.size(), 1);

  if (has_narrow_groups(facts)) return depthwise_convolution(facts, compilation);
  // A picture's few channels would leave the matrix instructions idle.
  if (compilation.precision == Precision::bf16 && facts.inputs >= vector_unit().lanes)
    return onednn_convolution(node, compilation);
  const double direct = choose_arithmetic(compilation.precision, facts.product_size(node)).cycles;
  const double by_taps = tap_convolution_cycles(node, facts, compilation.precision).value_or(direct);
  if (std::optional<Kernel> winograd = winograd_convolution(node, facts, std::min(direct, by_taps), compilation))
    return winograd;
  if (by_taps < direct) return tap_convolution(node, facts, compilation);
  // The matrix kernel would leave most of each vector empty.
  if (facts.groups > 1 && facts.outputs < vector_unit().lanes) return onednn_convolution(node, compilation);
  return direct_convolution(node, facts, compilation);
}

}  // namespace tercet::cpu

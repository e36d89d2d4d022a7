#include "plugins/cpu/layers/convolution.hpp"

#include <algorithm>

#include "plugins/cpu/layers/onednn.hpp"
#include "plugins/cpu/layers/product.hpp"
#include "tercet/plugin/ops.hpp"

namespace tercet::cpu {
namespace {

void plan_computed(Planner& planner) {
  const View weights = planner.dense_input(1);
  const auto facts = ConvolutionFacts::of(*planner.layer().op, planner.attributes(), weights.shape);
  if (facts.transposed) {
    return facts.groups == 1 && weights.size() > 0 ? plan_computed_overlap(planner, facts, weights.address)
                                                   : plan_reference(planner);
  }
  if (weights.size() > 0 && has_narrow_groups(facts)) return plan_computed_depthwise(planner, facts, weights.address);
  plan_computed_direct(planner, facts, weights.address);
}

Kernel transposed_convolution(const Node& node, const ConvolutionFacts& facts, const Compilation& compilation) {
  // oneDNN leaves most of each vector empty for few outputs, and may take its plain kernel for dilations.
  const bool overlaps = facts.groups == 1 && (facts.outputs < vector_unit().lanes || facts.is_dilated());
  return overlaps ? overlap_convolution(facts, compilation) : onednn_convolution(node, compilation);
}

}  // namespace

ConvolutionFacts ConvolutionFacts::of(const Op& op, const Attributes& attributes, const Shape& weights_shape) {
  const bool transposed = &op == &ops::ConvolutionBackpropData || &op == &ops::GroupConvolutionBackpropData;
  const bool grouped = &op == &ops::GroupConvolution || &op == &ops::GroupConvolutionBackpropData;
  const auto sizes = weights_shape.begin() + (grouped ? 1 : 0);
  ConvolutionFacts facts{.groups = grouped ? weights_shape[0] : 1,
                         .inputs = sizes[transposed ? 0 : 1],
                         .outputs = sizes[transposed ? 1 : 0],
                         .kernel = {sizes + 2, weights_shape.end()},
                         .strides = attributes.integers("strides"),
                         .dilations = attributes.integers("dilations"),
                         .transposed = transposed};
  facts.strides.resize(facts.kernel.size(), 1);
  facts.dilations.resize(facts.kernel.size(), 1);
  return facts;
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
  const std::array convolutions{&ops::Convolution, &ops::GroupConvolution, &ops::ConvolutionBackpropData,
                                &ops::GroupConvolutionBackpropData};
  if (std::ranges::count(convolutions, node.op) == 0 || node.output().type() != f32) return std::nullopt;
  const Tensor& weights = node.inputs[1].known();
  if (weights.size() == 0) return Kernel{plan_computed, true};
  ConvolutionFacts facts = ConvolutionFacts::of(*node.op, node.attributes, weights.shape());
  facts.weights = weights;

  if (facts.transposed) return transposed_convolution(node, facts, compilation);
  if (has_narrow_groups(facts)) return depthwise_convolution(facts, compilation);
  // A picture's few channels would leave the matrix instructions idle.
  if (compilation.precision == Precision::bf16 && facts.inputs >= vector_unit().lanes)
    return onednn_convolution(node, compilation);
  const double direct = choose_arithmetic(compilation.precision, facts.product_size(node)).cycles;
  const double by_taps = tap_convolution_cycles(node, facts, compilation.precision).value_or(direct);
  const double by_overlap = overlap_convolution_cycles(node, facts).value_or(direct);
  const double least = std::min({direct, by_taps, by_overlap});
  if (std::optional<Kernel> winograd = winograd_convolution(node, facts, least, compilation)) return winograd;
  if (least < direct)
    return least == by_taps ? tap_convolution(node, facts, compilation) : overlap_convolution(facts, compilation);
  // The matrix kernel would leave most of each vector empty.
  if (facts.groups > 1 && facts.outputs < vector_unit().lanes) return onednn_convolution(node, compilation);
  return direct_convolution(node, facts, compilation);
}

}  // namespace tercet::cpu

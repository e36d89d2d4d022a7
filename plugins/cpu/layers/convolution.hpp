#pragma once

#include "plugins/cpu/layers/panels.hpp"
#include "plugins/cpu/machine_model.hpp"
#include "tercet/plugin/window.hpp"

// The kernels that `select_convolution` chooses among.
namespace tercet::cpu {

/// What is known of a convolution when it is compiled.
struct ConvolutionFacts {
  /// Null unless the weights are constant.
  Tensor weights;
  Index groups = 1;
  /// In each group.
  Index inputs = 0;
  Index outputs = 0;
  Ints kernel{};
  Ints strides{};
  Ints dilations{};
  bool transposed = false;

  /// With no weights yet.
  static ConvolutionFacts of(const Op& op, const Attributes& attributes, const Shape& weights_shape);
  bool is_dilated() const;
  /// One matrix for each group, whose terms are by tap and then channel.
  Packing packing(int threads) const;
  /// Of one group, as a direct convolution.
  ProductSize product_size(const Node& node) const;
};

/// The outputs along an axis at which a tap lies inside the input.
Span outputs_inside(const Window& window, std::size_t axis, Index tap);

// The `plan_computed` functions are for weights that are not constant, which a step of their own packs.

/// Any convolution that is not transposed, as one matrix product for each group.
Kernel direct_convolution(const Node& node, const ConvolutionFacts& facts, const Compilation& compilation);
void plan_computed_direct(Planner& planner, const ConvolutionFacts& facts, Address weights);
/// For windows that lie largely in the padding, as wide dilations and tiny maps make them: it leaves those taps out.
Kernel tap_convolution(const Node& node, const ConvolutionFacts& facts, const Compilation& compilation);
/// Its modelled time; none if it does not take this convolution.
std::optional<double> tap_convolution_cycles(const Node& node, const ConvolutionFacts& facts, Precision precision);
/// For one group, transposed or with a stride of 1 along its lines. The taps along a line fill the vectors where the
/// outputs are too few.
Kernel overlap_convolution(const ConvolutionFacts& facts, const Compilation& compilation);
void plan_computed_overlap(Planner& planner, const ConvolutionFacts& facts, Address weights);
/// Its modelled time on a convolution that is not transposed; none if it does not take this one.
std::optional<double> overlap_convolution_cycles(const Node& node, const ConvolutionFacts& facts);
/// None unless the cost model finds that it takes less than `cycles_to_beat` for a group.
std::optional<Kernel> winograd_convolution(const Node& node, const ConvolutionFacts& facts, double cycles_to_beat,
                                           const Compilation& compilation);
/// Whether `depthwise_convolution` takes it: its groups read one channel, or so few that several fill a vector.
bool has_narrow_groups(const ConvolutionFacts& facts);
Kernel depthwise_convolution(const ConvolutionFacts& facts, const Compilation& compilation);
void plan_computed_depthwise(Planner& planner, const ConvolutionFacts& facts, Address weights);

}  // namespace tercet::cpu

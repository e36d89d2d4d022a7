#pragma once

#include "plugins/cpu/layers/kernels.hpp"
#include "plugins/cpu/machine_model.hpp"
#include "plugins/cpu/planner.hpp"

// The kernels that `select_convolution` chooses among.
namespace tercet::cpu {

/// What is known of a convolution that is not transposed, when it is compiled.
struct ConvolutionFacts {
  /// Null unless the weights are constant; then so are all sizes below.
  Tensor weights;
  Index groups = 1;
  /// In each group.
  Index inputs = 0;
  Index outputs = 0;
  Ints kernel{};
  Ints strides{};
  bool dilated = false;

  /// From the weights' shape, with or without an axis of groups.
  static ConvolutionFacts of(const Shape& weights_shape, bool grouped);
  /// Of one group, as a direct convolution.
  ProductSize product_size(const Node& node) const;
};

/// Any convolution that is not transposed, as one matrix product for each group.
Kernel direct_convolution(const Node& node, const ConvolutionFacts& facts, const Compilation& compilation);
/// None unless the cost model finds that it beats the direct one.
std::optional<Kernel> winograd_convolution(const Node& node, const ConvolutionFacts& facts,
                                           const Compilation& compilation);
/// For one input and one output in each group.
Kernel depthwise_convolution(const ConvolutionFacts& facts, const Compilation& compilation);
/// Any convolution with constant weights, transposed or not.
Kernel onednn_convolution(const Node& node, const Compilation& compilation);

}  // namespace tercet::cpu

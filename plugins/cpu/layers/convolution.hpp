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
  Ints dilations{};

  /// From the weights' shape, with or without an axis of groups.
  static ConvolutionFacts of(const Shape& weights_shape, bool grouped);
  bool is_dilated() const;
  /// Of one group, as a direct convolution.
  ProductSize product_size(const Node& node) const;
};

/// Any convolution that is not transposed, as one matrix product for each group.
Kernel direct_convolution(const Node& node, const ConvolutionFacts& facts, const Compilation& compilation);
/// None unless the cost model finds that it beats the direct one.
std::optional<Kernel> winograd_convolution(const Node& node, const ConvolutionFacts& facts,
                                           const Compilation& compilation);
/// Whether `depthwise_convolution` takes it: its groups have one channel, or so few that several fill a vector.
bool has_narrow_groups(const ConvolutionFacts& facts);
Kernel depthwise_convolution(const ConvolutionFacts& facts, const Compilation& compilation);

}  // namespace tercet::cpu

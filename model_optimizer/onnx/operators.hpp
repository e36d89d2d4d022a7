#pragma once

#include <span>

#include "model_optimizer/onnx/layer.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet::onnx {

/// A node's first outputs. Those that the node does not name may be null or left off.
using Outputs = Values;

/// An operator of the default domain, in all its opsets.
struct Operator {
  std::string_view names;
  /// Throws `Error` with the cause if the node cannot be translated faithfully.
  Outputs (*translate)(const Layer&) = nullptr;
  std::size_t max_inputs = 1;
  /// The attributes that `translate` honours, or that do not bear on inference, between spaces. "mode=a|b" takes only
  /// those values, and "to=TYPE" only a supported element type.
  std::string_view attributes{};

  /// Throws if the node has an attribute, a value or an input beyond these. It needs no operand, so that a layer
  /// behind a refused one is still checked.
  void check(const Layer& layer) const;
};

/// Null if there is none.
const Operator* find_operator(std::string_view name);

/// The translation of an operator that means the same as `op`, with the same inputs.
template <const Op& op>
Outputs same_as(const Layer& layer) {
  return {layer.build(op, layer.inputs())};
}

// One table for each file in operators/.
using Operators = std::span<const Operator>;
Operators attention_operators();
Operators axis_operators();
Operators convolution_operators();
Operators elementwise_operators();
Operators indexing_operators();
Operators loss_operators();
Operators normalization_operators();
Operators pooling_operators();
Operators quantization_operators();
Operators recurrent_operators();
Operators resize_operators();
Operators sampling_operators();
Operators shape_operators();
Operators signal_operators();

}  // namespace tercet::onnx

#pragma once

#include "model_optimizer/common/along_axes.hpp"
#include "model_optimizer/common/elementwise.hpp"
#include "model_optimizer/common/image_layers.hpp"
#include "model_optimizer/common/random_weights.hpp"
#include "model_optimizer/common/settings.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet::mxnet {

/// What an operator's translation sees of a node.
struct Layer {
  const LayerBuilder& build;
  const Settings& settings;
  /// Null for weights that are not in the weights file.
  const Values& inputs;
  const std::vector<std::string>& input_names;
  /// Null unless weights are made up.
  RandomWeights* random;

  /// Throws if there is none.
  Value input(std::size_t index = 0) const;
  /// An axis of the first input, counted from the front.
  std::int64_t axis(std::string_view key, std::optional<std::int64_t> fallback = {}) const;

  /// Inputs that are weights, and must have this shape. See `RandomWeights`.
  Value kernel(std::size_t index, const Shape& shape, std::int64_t fan_in) const;
  Value offsets(std::size_t index, const Shape& shape) const;
  Value factors(std::size_t index, const Shape& shape) const;

 private:
  bool makes_up(std::size_t index) const { return random != nullptr && index < inputs.size() && !inputs[index]; }
  Value stored(std::size_t index, const Shape& shape) const;
};

struct Operator {
  /// Its spellings, with spaces between them.
  std::string_view names;
  Values (*translate)(const Layer& layer);
  /// The inputs from this one on are weights.
  std::size_t first_weights = SIZE_MAX;
  /// Later inputs are labels, which only training reads.
  std::size_t input_limit = SIZE_MAX;
};

std::span<const Operator> network_operators();
std::span<const Operator> tensor_operators();
std::span<const Operator> detection_operators();

/// The fused RNN operator: LSTM, GRU or plain layers.
Values recurrent(const Layer& layer);

/// Null unless the op works element by element, on tensors or on one tensor and a number.
std::function<Value(const Layer&)> find_elementwise(std::string_view op);

}  // namespace tercet::mxnet

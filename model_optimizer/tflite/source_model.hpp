#pragma once

#include <functional>

#include "model_optimizer/tensorflow_ops/operation.hpp"

// A TFLite file as plain structures, with every index checked.
namespace tercet::tflite {

using tensorflow::Settings;

struct SourceTensor {
  /// No other tensor of the subgraph has it.
  std::string name;
  /// Its name in the model's signature, if it has one.
  std::string signature_name{};
  /// None for strings, resources and complex numbers.
  std::optional<ElementType> type{};
  PartialShape shape{};
  /// Empty unless it is quantised.
  Reals scales{};
  Ints zero_points{};
  std::int64_t quantized_axis = 0;
  /// A recurrent layer's state.
  bool is_state = false;
  /// Gives a constant's elements, or throws why they cannot be read. Null for other tensors.
  std::function<Tensor()> load{};
};

/// Stands for an operand that is left out.
inline constexpr std::int64_t no_tensor = -1;

/// The code of every custom operator.
inline constexpr std::int32_t custom_code = 32;

struct SourceOperator {
  std::int32_t code = 0;
  /// Empty for a built-in operator.
  std::string custom_name{};
  Ints inputs{};
  Ints outputs{};
  /// Reads the options. `fields` names them in the order of their numbers, as in "axis:i _ beta:f". The kinds are
  /// b (a byte), i (an integer), d (one that is 1 if absent), f (a float) and l (a list); _ is passed over.
  /// For a custom operator, "*" reads the numbers of a FlexBuffers map, and other fields are packed integers.
  std::function<Settings(std::string_view fields)> options{};
};

struct SourceGraph {
  std::vector<SourceTensor> tensors;
  Ints inputs;
  Ints outputs;
  std::vector<SourceOperator> operators;
};

/// The subgraphs, of which the first is the model. Their functions keep `file` alive.
std::vector<SourceGraph> parse_model(const Tensor& file);

}  // namespace tercet::tflite

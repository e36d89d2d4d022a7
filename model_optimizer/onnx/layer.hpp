#pragma once

#include "model_optimizer/common/along_axes.hpp"
#include "model_optimizer/onnx/weights.hpp"
#include "tercet/plugin/layer_builder.hpp"

namespace tercet::onnx {

/// Tells the values that are the same for any inputs from those, like a shape, that are only known for the present
/// ones.
class FixedValues {
 public:
  explicit FixedValues(const Graph& graph) : graph_(&graph) {}

  /// The elements, if they are known and follow from constants alone. Else null.
  Tensor find(Value value);

 private:
  const Graph* graph_;
  std::vector<bool> is_fixed_;
};

/// A node's attribute. In a function, the value may be one that the call gave under another name.
struct BoundAttribute {
  std::string_view name;
  const SourceAttribute* source = nullptr;
};

/// What an operator's translation sees of a node. Getters throw if what they ask for is missing or of another kind.
struct Layer {
  const SourceNode& node;
  /// The node's, after those of the calls and subgraphs that it is in.
  const std::string& full_name;
  std::int64_t opset;
  /// What `build` adds to.
  Graph& destination;
  LayerBuilder build;
  /// Null where an optional one is left out.
  std::vector<Value> operands;
  std::vector<BoundAttribute> attributes;
  Weights& weights;
  FixedValues& fixed_values;

  Value input(std::size_t index) const;
  /// Null if left out.
  Value optional_input(std::size_t index) const { return index < operands.size() ? operands[index] : Value{}; }
  /// One or more, with none left out.
  const std::vector<Value>& inputs() const;
  bool has_output(std::size_t index) const { return index < node.outputs.size() && !node.outputs[index].empty(); }
  /// The elements, if no input of the model and no reshaping can change them. Else null.
  Tensor fixed(Value value) const { return value ? fixed_values.find(value) : Tensor(); }

  /// Null if absent.
  const SourceAttribute* find(std::string_view name) const;
  bool has(std::string_view name) const { return find(name) != nullptr; }
  bool flag(std::string_view name, bool fallback = false) const { return integer(name, fallback ? 1 : 0) != 0; }
  std::int64_t integer(std::string_view name, std::optional<std::int64_t> fallback = {}) const;
  double real(std::string_view name, std::optional<double> fallback = {}) const;
  std::string text(std::string_view name, std::optional<std::string> fallback = {}) const;
  Ints integers(std::string_view name, std::optional<Ints> fallback = {}) const;
  const std::vector<std::string>& texts(std::string_view name) const;
  /// A list of floats, as f32.
  Tensor reals(std::string_view name) const;
  Tensor tensor(std::string_view name) const;
  const SourceGraph& graph(std::string_view name) const;
  /// The attribute "axis", counted from the front of the first input.
  std::int64_t axis(std::int64_t fallback) const { return normalize_axis(integer("axis", fallback), input(0).rank()); }

  /// A list of i64 that older opsets give as an attribute and newer ones as an input. Null if it is neither.
  Value optional_list(std::string_view name, std::size_t index) const;
  Value list(std::string_view name, std::size_t index) const;
};

}  // namespace tercet::onnx

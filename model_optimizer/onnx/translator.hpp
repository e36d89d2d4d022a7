#pragma once

#include <unordered_map>

#include "model_optimizer/onnx/operators.hpp"

namespace tercet::onnx {

/// What a tensor's name stands for.
struct Binding {
  /// Null for an optional input that a function's call left out.
  Value value{};
  /// An initializer that becomes `value` when it is first read.
  const StoredTensor* stored = nullptr;
  /// It comes from a layer that was refused, so its readers are passed over in silence.
  bool refused = false;
};

/// The tensors of the main graph, of one call of a function, or of a branch.
struct Scope {
  std::optional<std::int64_t> opset;
  /// Starts the names of its layers. Empty for the main graph alone.
  std::string prefix{};
  /// The attributes of the call that this is part of.
  std::vector<BoundAttribute> arguments{};
  /// For a branch, the scope around it.
  Scope* outer = nullptr;
  std::unordered_map<std::string_view, Binding> tensors{};
};

/// Adds a source graph's nodes to a graph, with functions and constant branches inlined.
class Translator {
 public:
  /// The model has passed `check_model_limits`. Layers that cannot be translated are added to `refusals`.
  Translator(const SourceModel& model, Weights& weights, Graph& graph, UnsupportedLayers& refusals)
      : model_(&model), weights_(&weights), graph_(&graph), refusals_(&refusals), fixed_values_(graph) {}

  /// Translates the nodes that `outputs` need. `scope` holds the inputs. Throws `DamagedModel` on broken links.
  std::vector<Binding> translate(const SourceGraph& source, const std::vector<std::string>& outputs, Scope& scope);

 private:
  std::vector<Binding> translate_node(const SourceNode& node, Scope& scope);
  std::vector<Binding> apply_operator(Layer& layer, Scope& scope);
  std::vector<Binding> inline_function(const SourceFunction& function, const Layer& call, Scope& scope);
  std::vector<Binding> inline_branch(const Layer& layer, Scope& scope);
  Binding read(const std::string& name, Scope& scope);

  const SourceModel* model_;
  Weights* weights_;
  Graph* graph_;
  UnsupportedLayers* refusals_;
  FixedValues fixed_values_;
};

/// The indices of the nodes that `outputs` need, in an order in which they can run. Throws `DamagedModel`.
std::vector<std::size_t> needed_nodes(const SourceGraph& source, const std::vector<std::string>& outputs);

}  // namespace tercet::onnx

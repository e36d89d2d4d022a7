#pragma once

#include <unordered_map>

#include "model_optimizer/onnx/operators.hpp"
#include "model_optimizer/onnx/sequence.hpp"
#include "tercet/plugin/budget.hpp"
#include "tercet/plugin/control_flow.hpp"

namespace tercet::onnx {

/// What a tensor's name stands for.
struct Binding {
  /// Null for a sequence, and for an optional input that a function's call left out.
  Value value{};
  std::shared_ptr<const Sequence> sequence{};
  /// An initializer that becomes `value` when it is first read.
  const StoredTensor* stored = nullptr;
  /// It comes from a layer that was refused, so its readers are passed over in silence.
  bool refused = false;
};
using Bindings = std::vector<Binding>;

inline Binding holding(Sequence sequence) {
  spend(Resource::bytes, sequence.parts.capacity() * sizeof(SequencePart));
  return {.sequence = std::make_shared<const Sequence>(std::move(sequence))};
}

struct Refusal {
  std::string layer, op, reason;
};

/// A graph that is being built: the model's, or a body's.
struct Destination {
  explicit Destination(Graph& built) : graph(built), fixed_values(built) {}

  Graph& graph;
  FixedValues fixed_values;
  /// The layers that cannot be translated.
  std::vector<Refusal> refusals;
};

/// The tensors of the main graph, of one call of a function, or of a branch or a loop's body.
struct Scope {
  Destination& destination;
  std::optional<std::int64_t> opset;
  /// Starts the names of its layers. Empty for the main graph alone.
  std::string prefix{};
  /// The attributes of the call that this is part of.
  std::vector<BoundAttribute> arguments{};
  /// For a subgraph: the scope around it and, unless it is inlined there, its body.
  Scope* outer = nullptr;
  BodyDraft* body = nullptr;
  const SourceGraph* source = nullptr;
  std::unordered_map<std::string_view, Binding> tensors{};
};

/// Adds a source graph's nodes to a graph, with functions and constant branches inlined.
class Translator {
 public:
  /// The model has passed `check_model_limits`.
  Translator(const SourceModel& model, Weights& weights) : model_(&model), weights_(&weights) {}

  /// Translates the nodes that `outputs` need. `scope` holds the inputs, and `cuts` names those of them that stand
  /// for tensors of the source. Throws `DamagedModel` on broken links.
  Bindings translate(const SourceGraph& source, const std::vector<std::string>& outputs, Scope& scope,
                     const std::vector<std::string>& cuts = {});
  Binding read(const std::string& name, Scope& scope);

 private:
  Bindings translate_node(const SourceNode& node, Scope& scope);
  Bindings apply_operator(Layer& layer, Scope& scope);
  Bindings inline_function(const SourceFunction& function, const Layer& call, Scope& scope);
  void list_unknown_ops(const SourceNode& node, const std::string& name, Scope& scope) const;

  const SourceModel* model_;
  Weights* weights_;
  /// A subgraph that is handed to a function escapes `check_model_limits`, so these are counted here too.
  std::size_t layer_count_ = 0;
  std::size_t depth_ = 0;
};

/// The indices of the nodes that `outputs` need, in an order in which they can run. Throws `DamagedModel`.
std::vector<std::size_t> needed_nodes(const SourceGraph& source, const std::vector<std::string>& outputs,
                                      const std::vector<std::string>& cuts);

/// Thrown for a node whose subgraph has layers that cannot be translated.
struct RefusedBody : Error {
  explicit RefusedBody(std::vector<Refusal> layers) : Error(layers.front().reason), refusals(std::move(layers)) {}

  std::vector<Refusal> refusals;
};

/// For If, Loop and Scan, the entry, which has no `translate`; else null.
const Operator* find_control_operator(std::string_view name);
/// Translates one of those. None of its inputs, nor of the tensors that its subgraphs read, was refused.
Bindings translate_control_flow(Translator& translator, const Layer& layer, const Bindings& inputs, Scope& scope);

}  // namespace tercet::onnx

#pragma once

#include "model_optimizer/onnx/translator.hpp"

// If, Loop and Scan.
namespace tercet::onnx {

/// A node with subgraphs, in its scope.
struct Control {
  Translator& translator;
  const Layer& layer;
  Scope& scope;

  LayerBuilder builder(BodyDraft& draft) const { return {draft.graph(), {layer.full_name}}; }

  /// Translates a subgraph into a body. `outer` is the scope of the graph directly around that.
  Bindings translate_body(const SourceGraph& source, BodyDraft& draft, const Bindings& inputs, Scope& outer) const;
  /// Elements that are only ever concatenated may differ in size along that axis, so they are not stacked.
  JoinAxis join_axis_of(const Sequence& sequence, std::size_t port) const;
};

/// Throws unless it is one.
Value tensor_of(const Binding& binding);
inline void append(Values& values, const Values& more) { values.insert(values.end(), more.begin(), more.end()); }

Bindings translate_if(const Control& control, Value condition);
Bindings translate_loop(const Control& control, const Bindings& inputs);
Bindings translate_scan(const Control& control, Bindings given);

}  // namespace tercet::onnx

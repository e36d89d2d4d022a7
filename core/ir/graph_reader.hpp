#pragma once

#include "core/ir/layer_reader.hpp"
#include "core/ir/weights.hpp"

namespace tercet::ir {

/// What the readers of a file's graph and of its bodies share.
struct Reading {
  std::int64_t version;
  WeightsReader weights;
  UnsupportedLayers unsupported{};

  /// Version 10 marks a whole model as f16 where only its weights are meant.
  ElementType computed_type(ElementType type) const { return version == 10 && type == f16 ? f32 : type; }
};

// Of a Parameter or a Const. The oldest files give both only on the port.
ElementType declared_type(LayerReader& layer);
std::string declared_shape(LayerReader& layer);

/// Translates the layers of the model, or of a body, into a graph.
class GraphReader {
 public:
  /// Gives the value of the Parameter at this place in the topology.
  using InputReader = std::function<Value(std::size_t place, LayerReader& layer)>;

  GraphReader(const Topology& topology, Reading& reading, Graph& graph, InputReader read_input)
      : topology_(topology),
        reading_(reading),
        graph_(graph),
        read_input_(std::move(read_input)),
        values_(topology.layers().size()) {}

  /// The layer's inputs have been read. One that cannot be translated is added to `Reading::unsupported`.
  void read_layer(std::size_t place);
  /// Null if the layer was not translated.
  Value value_of(Source source) const;

 private:
  Values translate(std::size_t place);
  Value read_constant(LayerReader& layer);

  const Topology& topology_;
  Reading& reading_;
  Graph& graph_;
  InputReader read_input_;
  /// By layer.
  std::vector<Values> values_;
};

/// Thrown by a translation whose body has layers that are already listed as unsupported.
struct UnsupportedBody {};

}  // namespace tercet::ir

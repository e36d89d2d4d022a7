#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tercet/plugin/op.hpp"

namespace tercet {

struct Node;

/// One output of a node. Valid as long as the node's graph.
struct Value {
  const Node* node = nullptr;
  std::size_t port = 0;

  explicit operator bool() const { return node != nullptr; }
  bool operator==(const Value&) const = default;

  /// Numbers the values of a graph from 0, to index tables.
  std::size_t id() const;
  const TensorInfo& info() const;
  ElementType type() const { return info().type; }
  const PartialShape& shape() const { return info().shape; }
  std::int64_t rank() const { return info().rank(); }
  /// Null unless the elements are known: those of a constant, or of a small tensor that follows from constants
  /// and from the present input shapes.
  const Tensor& known() const { return info().value; }
};

/// The names of the source model's layers that a node stands for. Messages use the first.
using Layers = std::vector<std::string>;

struct Node {
  const Op* op = nullptr;
  Attributes attributes;
  std::vector<Value> inputs;
  std::vector<TensorInfo> outputs;
  /// Never empty.
  Layers layers;
  /// Its place in `Graph::nodes`.
  std::size_t index = 0;
  std::size_t first_value_id = 0;

  bool is(const Op& other) const { return op == &other; }
  Value output(std::size_t port = 0) const { return {this, port}; }
  const std::string& name() const { return layers.front(); }
  /// Zero for an op that is no convolution or matrix product.
  Dim macs() const;
};

inline std::size_t Value::id() const { return node->first_value_id + port; }
inline const TensorInfo& Value::info() const { return node->outputs[port]; }

/// An input or an output of a graph. Several outputs may share a value, and it may be an input's or a constant.
struct GraphPort {
  Value value;
  std::vector<std::string> names;
};

inline constexpr std::size_t max_nodes = 4'000'000;

/// Nodes in an order in which they can run. A node never changes once added, so its shapes are always current and
/// there can be no cycle; a transformation builds a new graph. Moving a graph keeps its values valid.
class Graph {
 public:
  /// `names` must not be empty.
  Value add_input(std::vector<std::string> names, TensorInfo info);
  Value add_constant(const Tensor& tensor, Layers layers);
  /// Infers the outputs. Throws, naming the layer, if the op does not take these inputs or attributes.
  const Node& add(const Op& op, std::vector<Value> inputs, const Attributes& attributes, Layers layers);
  /// Adds a node like `original`, a node of any graph and no Parameter, that reads `inputs`.
  const Node& add_copy(const Node& original, std::vector<Value> inputs);
  void add_output(std::vector<std::string> names, Value value);

  /// The source model's names for a tensor inside the network, by which users pick it as an output.
  const std::vector<std::string>& names(Value value) const { return names_[value.id()]; }
  void add_name(Value value, std::string name);

  const std::vector<const Node*>& nodes() const { return order_; }
  const std::vector<GraphPort>& inputs() const { return inputs_; }
  const std::vector<GraphPort>& outputs() const { return outputs_; }
  std::size_t value_count() const { return names_.size(); }

 private:
  const Node& append(Node node);

  std::vector<std::unique_ptr<Node>> storage_;
  std::vector<const Node*> order_;
  std::vector<std::vector<std::string>> names_;
  std::vector<GraphPort> inputs_;
  std::vector<GraphPort> outputs_;
};

/// Who reads each value of a finished graph.
class Readers {
 public:
  explicit Readers(const Graph& graph);

  /// In graph order, once for each input that is this value.
  const std::vector<const Node*>& of(Value value) const { return readers_[value.id()]; }
  bool is_output(Value value) const { return is_output_[value.id()]; }
  bool is_used(Value value) const { return is_output(value) || !of(value).empty(); }
  /// The node that makes the value's only use; null if it has none or several, or is an output of the graph.
  const Node* only(Value value) const;

 private:
  std::vector<std::vector<const Node*>> readers_;
  std::vector<bool> is_output_;
};

/// Such as "layer 'conv1' (Convolution)": how every message about a layer starts.
std::string describe_layer(std::string_view name, std::string_view op);

}  // namespace tercet

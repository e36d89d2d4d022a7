#pragma once

#include "tercet/plugin/graph.hpp"

namespace tercet {

/// Adds the nodes that stand for some source layers to a graph.
class Builder {
 public:
  Builder(Graph& graph, Layers layers) : graph_(&graph), layers_(std::move(layers)) {}

  const Node& node(const Op& op, std::vector<Value> inputs, const Attributes& attributes = {}) const;
  /// The first output of a new node.
  Value operator()(const Op& op, std::vector<Value> inputs, const Attributes& attributes = {}) const;

  Value constant(const Tensor& tensor) const;
  /// An i64 constant of rank 1.
  Value integers(const Ints& values) const;
  /// An i64 constant of rank 0.
  Value integer(std::int64_t value) const;
  /// A constant of rank 0.
  Value scalar(ElementType type, double value) const;

  /// `x` itself if it has that type.
  Value convert(Value x, ElementType type) const;
  /// In the target, 0 copies the size at the same place, and -1 takes what is left.
  Value reshape(Value x, const Ints& target) const;
  Value transpose(Value x, const Ints& order) const;
  /// Each gives `x` itself for no axes.
  Value squeeze(Value x, const Ints& axes) const;
  Value unsqueeze(Value x, const Ints& axes) const;
  Value concat(std::vector<Value> parts, std::int64_t axis) const;
  Value slice(Value x, std::int64_t axis, std::int64_t start, std::int64_t stop) const;
  /// The sizes of these axes as i64 of rank 1. It stays right if the model is reshaped.
  Value sizes(Value x, const Ints& axes) const;

 private:
  Graph* graph_;
  Layers layers_;
};

}  // namespace tercet

#pragma once

#include "tercet/plugin/graph.hpp"

namespace tercet::passes {

/// A graph being built from another, and which of its values stands for each of the source's.
class GraphCopy {
 public:
  explicit GraphCopy(const Graph& source) : source_(&source), images_(source.value_count()) {}

  Graph& graph() { return graph_; }
  /// Null until bound.
  Value image(Value original) const { return images_[original.id()]; }
  std::vector<Value> inputs_of(const Node& original) const;

  /// Makes `image` stand for `original`, and gives it that tensor's names.
  void bind(Value original, Value image);
  void bind(const Node& original, const Node& image);
  /// Adds the source's next input, which is `original`, without binding it.
  Value add_input(const Node& original, const PartialShape& shape);
  /// Adds and binds a node like `original`, which may be the source's next input.
  const Node& copy(const Node& original);

  /// Adds the source's outputs, in their own types, and gives the graph up.
  Graph finish();

 private:
  const Graph* source_;
  Graph graph_;
  std::vector<Value> images_;
};

}  // namespace tercet::passes

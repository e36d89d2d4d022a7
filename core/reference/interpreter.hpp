#pragma once

#include <vector>

#include "tercet/plugin/device.hpp"

namespace tercet {

/// Runs a graph node by node on the reference kernels, whatever the sizes. Safe to share between threads.
class Interpreter {
 public:
  /// Keeps a copy of the graph.
  Interpreter(const Graph& graph, bool profiling);

  /// Ignores `call.outputs`. A result may share memory with an input or a constant.
  std::vector<Tensor> run(const RunCall& call, std::vector<LayerCounter>& counters) const;

  std::size_t node_count() const { return graph_.nodes().size(); }

 private:
  Graph graph_;
  /// By node: the values that nothing reads after it.
  std::vector<std::vector<std::size_t>> released_;
  bool profiling_;
};

}  // namespace tercet

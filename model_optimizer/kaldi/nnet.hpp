#pragma once

#include "model_optimizer/kaldi/components.hpp"
#include "model_optimizer/kaldi/descriptor.hpp"

namespace tercet::kaldi {

struct NnetNode {
  std::string name;
  /// A component's type, or "input-node", "output-node" or "dim-range-node".
  std::string op;
  /// With the component's taps written out. Each part has its dimension.
  std::vector<Part> input{};
  Component component{};

  bool is_input() const { return op == "input-node"; }
};

struct Nnet {
  /// Only those that the outputs need.
  std::vector<NnetNode> nodes;
  std::vector<std::size_t> outputs;
  /// The outputs, and "output" itself: the nodes whose context the input is padded for.
  std::vector<std::size_t> context_nodes;
};

/// No `outputs` stands for "output", or else all output nodes. One message lists all nodes that are not supported.
Nnet read_nnet(const ModelFile& file, std::vector<std::string> outputs);

}  // namespace tercet::kaldi

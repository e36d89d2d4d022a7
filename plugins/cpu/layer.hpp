#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "plugins/cpu/simd/pointwise.hpp"
#include "tercet/plugin/graph.hpp"

namespace tercet::cpu {

class Planner;

/// `Value::id` in the compiled graph.
using ValueId = std::size_t;

/// An elementwise op on f32 that is applied to the result of what comes before it.
struct Link {
  Pointwise function;
  /// The other input, of a function of two.
  std::optional<ValueId> operand{};
  bool operand_first = false;
  ValueId output = 0;
};

/// Adds the steps of the planner's current layer, for the sizes that the planner holds.
using PlanFunction = std::function<void(Planner&)>;

/// One node of the graph, with the links fused into it. It refers to nothing in the graph.
struct Layer {
  const Op* op;
  Attributes attributes;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  Layers names;
  /// Null where the node is itself the first link.
  PlanFunction plan;
  /// The links start from this: the node's output, or its input where it is the first link.
  ValueId chain_start;
  std::vector<Link> chain;
};

/// All that an executable keeps of its graph.
struct Network {
  /// The first use of a value as an input of a Concat, into whose memory it can be written.
  struct ConcatUse {
    std::size_t layer;
    std::size_t place;
  };

  /// In the order in which they run.
  std::vector<Layer> layers;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  // By value id. Weights that every reader has packed are not among the constants.
  std::vector<Tensor> constants;
  std::vector<std::optional<ConcatUse>> concat_uses;
  std::vector<std::optional<std::size_t>> output_places;
};

}  // namespace tercet::cpu

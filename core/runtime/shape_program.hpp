#pragma once

#include <span>
#include <vector>

#include "tercet/plugin/graph.hpp"

namespace tercet {

/// What a shape program found, by value id.
struct Sizing {
  std::vector<const TensorInfo*> values;
  /// Owns those that differ from one set of inputs to the next.
  std::vector<TensorInfo> storage;
};

/// Works out every size in a part, and its shape arithmetic, from its inputs. It keeps none of the part's weights.
class ShapeProgram {
 public:
  explicit ShapeProgram(const Graph& part);

  /// Whether sizes depend on this input's elements, and not only on its shape.
  bool reads_elements(std::size_t input) const { return inputs_[input].elements_read; }
  /// Whether `run` computes this node, so that no device need.
  bool folds(const Node& node) const { return folded_[node.index]; }

  /// Throws, naming the layer, if the part cannot take these inputs.
  Sizing run(std::span<const Tensor> inputs) const;

 private:
  struct Input {
    std::size_t id;
    bool elements_read;
  };
  struct Step {
    const Op* op;
    Attributes attributes;
    std::vector<std::size_t> inputs;
    std::size_t first_output;
    bool folded;
    std::string name;
  };

  std::vector<Input> inputs_;
  std::vector<Step> steps_;
  std::vector<bool> folded_;
  /// By value id: what is known before any input is.
  std::vector<TensorInfo> fixed_;
};

}  // namespace tercet

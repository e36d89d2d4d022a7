#pragma once

#include "model_optimizer/common/network.hpp"
#include "model_optimizer/tensorflow/tensor_lists.hpp"

// Branches and loops over tensors and lists, whichever way the file writes them.
namespace tercet::tensorflow {

/// Adds a branch's nodes to `body`, and gives its results. It captures what it reads.
using BuildBranch = std::function<Items(BodyDraft& body)>;

Items add_branches(const LayerSite& site, Value condition, const BuildBranch& then_branch,
                   const BuildBranch& else_branch);

struct WhileLoop {
  struct Variable {
    Item initial;
    /// The body hands it on as it is.
    bool is_fixed = false;
    /// A list that is concatenated after the loop, so that its elements may differ in length.
    bool is_concatenated = false;
  };
  /// Adds nodes that read the variables to a graph. `body` is null for the graph around the loop.
  using Part = std::function<Items(Graph& graph, BodyDraft* body, const Items& variables)>;

  std::vector<Variable> variables;
  Part condition;
  Part step;
};

/// Gives the variables' last values. A list that gets one element in each iteration, and is not read, costs no copy.
Items add_while(const LayerSite& site, const WhileLoop& loop);

}  // namespace tercet::tensorflow

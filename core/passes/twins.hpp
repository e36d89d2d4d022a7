#pragma once

#include <unordered_map>

#include "core/passes/size_facts.hpp"

namespace tercet::passes {

/// Finds the earlier node that computes the same as a new one.
class Twins {
 public:
  /// The slot for nodes that compute what `node` does. It holds null, or the last such node that was stored in it.
  const Node*& slot(const Node& node, const SizeFacts& facts);
  /// Likewise for equal small constants, and for large ones that share their memory.
  const Node*& slot(const Tensor& constant);

 private:
  std::unordered_map<std::string, const Node*> nodes_;
  std::string key_;
};

}  // namespace tercet::passes

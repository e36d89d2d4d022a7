#pragma once

#include <memory_resource>
#include <unordered_map>

#include "core/passes/size_facts.hpp"

namespace tercet::passes {

/// Finds the earlier node that computes the same as a new one.
class Twins {
 public:
  explicit Twins(std::size_t expected_nodes) { nodes_.reserve(expected_nodes); }

  /// The slot for nodes that compute what `node` does. It holds null, or the last such node that was stored in it.
  const Node*& slot(const Node& node, const SizeFacts& facts);
  /// Likewise for equal small constants, and for large ones that share their memory.
  const Node*& slot(const Tensor& constant);

 private:
  /// A key starts with a place in the graph, near which its entry goes. So a sweep moves through the table in order.
  struct KeyHash {
    std::size_t operator()(std::string_view key) const;
  };

  const Node*& slot_of_key();

  /// Entries that lay between the graph's nodes would leave holes, and scatter the next graph all over memory.
  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::unordered_map<std::string_view, const Node*, KeyHash> nodes_{&memory_};
  std::string key_;
};

}  // namespace tercet::passes

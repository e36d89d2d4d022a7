#pragma once

#include <functional>
#include <vector>

#include "tercet/plugin/graph.hpp"

namespace tercet {

struct ChainLink {
  const Node* node;
  /// Which of the node's inputs the chain comes in by.
  std::size_t place;
};

/// The elementwise nodes that a device may apply to `start` where it is made, such as a bias, a residual add and an
/// activation: at most `limit`, each accepted by `fusable` and the only reader of what comes before it. None is
/// known to change the shape, but where sizes are unknown one may still turn out to broadcast it.
/// The other inputs of the links are ready only by the place of the last link in the graph.
std::vector<ChainLink> follow_chain(const Readers& readers, Value start, std::size_t limit,
                                    const std::function<bool(const Node&)>& fusable);

}  // namespace tercet

#pragma once

#include "tercet/plugin/graph.hpp"

namespace tercet::passes {

/// The outputs of `node` for these inputs. Empty if they would be far larger than the inputs, or slow to compute.
std::vector<Tensor> fold(const Node& node, std::span<const Tensor> inputs);

}  // namespace tercet::passes

#pragma once

#include "tercet/binarize.hpp"
#include "tercet/plugin/graph.hpp"

// Weights that have one size in each filter.
namespace tercet::passes {

/// For a node that has a `ChannelLayout`.
bool has_binary_weights(const Node& layer);

/// Makes the filters of convolutions and dense layers binary, in bodies too, and adds each such layer to `layers`.
/// Throws if a name in `keep_float` is none of theirs.
Graph binarize_weights(const Graph& graph, const std::vector<std::string>& keep_float,
                       std::vector<BinarizedLayer>& layers);

}  // namespace tercet::passes

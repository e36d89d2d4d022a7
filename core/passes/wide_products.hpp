#pragma once

#include "tercet/plugin/graph.hpp"

namespace tercet {

/// Merges matrix products, or convolutions, that read the same input into one with more output channels, of which
/// each gets a slice. Their biases and a common activation go with them. Attention's three projections are such.
Graph merge_sibling_products(const Graph& graph);

}  // namespace tercet

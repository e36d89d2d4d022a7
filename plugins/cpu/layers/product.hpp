#pragma once

#include "plugins/cpu/chain.hpp"
#include "plugins/cpu/layers/packed_weights.hpp"

namespace tercet::cpu {

/// The most rows that one call of `multiply_panel` is given.
inline constexpr Index max_block_rows = 256;

/// 0, 1, 2, ... for `max_block_depth` places: the depth offsets of a contiguous row.
const Index* consecutive_offsets();

/// Threads keep to their own rows, which their caches hold from the layer before. Only with too few rows to hide
/// the fetching of all weights does each take some of the columns instead.
bool shares_out_columns(Index rows, Index columns, Index threads);

/// The rows to choose an arithmetic for, with a guess for each size that is not known when compiling.
Index expected_rows(const PartialShape& output, Index columns);

/// Matrix products of one size that together fill a layer's output: a convolution's groups, or a MatMul's batches.
struct Product {
  struct Instance {
    Index a_offset = 0;
    Index b_offset = 0;
    Index first_row = 0;
    Index first_column = 0;
  };

  Address a;
  AxisWalk rows;
  AxisWalk depth;
  Address packed_b;
  Panels panels;
  std::vector<Instance> instances;
  /// That of `packed_b`.
  Arithmetic arithmetic = Arithmetic::plain;
};

/// Cuts the products into blocks for the caches and the threads, and adds the step.
void plan_product(Planner& planner, std::string_view kernel, Product product, Destination out);

}  // namespace tercet::cpu

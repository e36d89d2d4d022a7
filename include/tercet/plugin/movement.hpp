#pragma once

#include <string_view>

#include "tercet/plugin/graph.hpp"

// Where the elements of the data movement ops come from. Reference kernels and devices share these.
namespace tercet {

/// Whether it only gives its input another shape: a Reshape, Squeeze or Unsqueeze.
bool is_view(const Node& node);
bool is_view_or_transpose(const Node& node);

/// Output i of an axis is input `start + i * step`.
struct SliceAxis {
  std::int64_t start = 0;
  std::int64_t step = 1;
  std::int64_t count = 0;
};
/// One entry for each axis of the data. The operands are a Slice's, with a static shape and known bounds.
std::vector<SliceAxis> resolve_slice(const Operands& operands);

/// For each output position on one axis of a Pad, the input position that it copies, or -1 for the pad value.
Ints pad_sources(std::string_view pad_mode, std::int64_t size, std::int64_t pad_begin, std::int64_t pad_end);

/// DepthToSpace or SpaceToDepth, as a reshape to `split`, a transposition and a reshape to the output's shape.
struct BlockShuffle {
  Shape split;
  Ints order;
};
BlockShuffle resolve_block_shuffle(const Op& op, const Attributes& attributes, const Shape& input);

}  // namespace tercet

#pragma once

#include "tercet/plugin/layer_builder.hpp"

// Ways to cut and reorder along axes that several formats have, built from ops.
namespace tercet {

/// What marks each entry of a strided slice's bounds: bit i is for entry i.
struct SliceMasks {
  std::uint64_t no_begin = 0;
  std::uint64_t no_end = 0;
  std::uint64_t is_new_axis = 0;
  /// The entry picks the element at `begin`, and its axis goes.
  std::uint64_t is_index = 0;
  std::uint64_t is_ellipsis = 0;
};

inline constexpr std::size_t max_slice_entries = 2 * max_rank;

/// Python's indexing. `begin` and `end` are lists as long as `strides`.
Value strided_slice(const LayerBuilder& build, Value x, Value begin, Value end, const Ints& strides,
                    const SliceMasks& masks);

/// Moves the elements forward along `axes`, and those that fall off to the front. One shift serves all axes.
Value roll(const LayerBuilder& build, Value x, Value shifts, const Ints& axes);

/// Reverses the first `lengths[i]` steps of sequence i.
Value reverse_sequences(const LayerBuilder& build, Value x, Value lengths, std::int64_t batch_axis,
                        std::int64_t time_axis);

}  // namespace tercet

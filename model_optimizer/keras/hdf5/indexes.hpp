#pragma once

#include <functional>

#include "model_optimizer/keras/hdf5/cursor.hpp"

// The trees and heaps in which a file lists members, attributes and chunks.
namespace tercet::keras::hdf5 {

/// Visits each child of the leaves of a B-tree of version 1, with the key before it.
void walk_tree(const Cursor& file, Address root, std::size_t key_size,
               const std::function<void(Cursor key, Address child)>& visit);

/// Visits the messages in "dense storage": a fractal heap, with a B-tree of version 2 whose records have a message's ID
/// after `id_offset` bytes.
void walk_dense_storage(const Cursor& file, Address heap, Address tree, std::size_t id_offset,
                        const std::function<void(Cursor message)>& visit);

/// Visits the entries of a fixed array of `count`, as far as they were written.
void walk_fixed_array(const Cursor& file, Address header, std::uint64_t count,
                      const std::function<void(Cursor entry)>& visit);

}  // namespace tercet::keras::hdf5

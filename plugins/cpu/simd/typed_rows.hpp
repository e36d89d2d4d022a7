#pragma once

#include <array>

#include "plugins/cpu/simd/finish.hpp"

namespace tercet {
struct Node;
}  // namespace tercet

namespace tercet::cpu {

/// The operands of an elementwise op, each of `size` contiguous elements.
struct TypedRow {
  static constexpr std::size_t max_inputs = 3;

  void* out;
  std::array<const void*, max_inputs> inputs;
  Index size;
};
using TypedFunction = void (*)(TypedRow);

/// This processor's kernel for an elementwise node that takes or gives another type than f32. Null if it has none.
TypedFunction find_typed_function(const Node& node);

}  // namespace tercet::cpu

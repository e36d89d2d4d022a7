#pragma once

#include <optional>

#include "plugins/gpu/kernels/arguments.hpp"
#include "tercet/plugin/view.hpp"

// Views in the form that kernels take them.
namespace tercet::gpu {

using namespace strided;

/// Kernels count in 32 bits. The margin leaves room to round up to tiles.
inline constexpr Index max_tensor_elements = (Index{1} << 31) - (Index{1} << 20);

/// Throws past that limit.
int to_int(Index number);
Divisor divisor(Index size);

/// The axes that make a tensor's rows and its columns, each outermost first. Any others are the kernel's to walk.
struct Axes {
  Ints rows;
  Ints columns;

  /// The last `count` axes of `order` are the columns.
  static Axes of(const Order& order, std::size_t count = 1);
  Order order() const;
};

struct Binding {
  std::size_t buffer = 0;
  Layout layout{};
  /// The bytes that the view covers, which a kernel moves at least.
  Index bytes = 0;
};

/// None if no single stride walks the columns, or the rows need too many.
std::optional<Binding> try_bind(const View& view, const Axes& axes);
/// Where `try_bind` fails, there is a launch for each position on this axis.
Index shortest_row_axis(const View& view, const Axes& axes);
/// Whether the last axis is contiguous, and each line along it is whole, aligned chunks of so many elements.
bool lies_in_chunks(const View& view, Index chunk);

}  // namespace tercet::gpu

#include "plugins/gpu/binding.hpp"

#include <algorithm>
#include <bit>
#include <ranges>

#include "tercet/plugin/fail.hpp"

namespace tercet::gpu {
namespace {

bool is_aligned(const View& view, std::span<const Index> axes, Index chunk) {
  return view.address.bytes % (chunk * static_cast<Index>(size_of(view.type))) == 0 &&
         std::ranges::all_of(axes,
                             [&](Index axis) { return view.shape[axis] == 1 || view.strides[axis] % chunk == 0; });
}

}  // namespace

int to_int(Index number) {
  if (std::abs(number) > max_tensor_elements) {
    fail("a tensor of {} elements is past the GPU's limit of {}", std::abs(number), max_tensor_elements);
  }
  return static_cast<int>(number);
}

/// Granlund and Montgomery's method.
Divisor divisor(Index size) {
  if (size > INT32_MAX) to_int(size);
  const auto by = static_cast<std::uint64_t>(std::max<Index>(size, 1));
  const auto shift = static_cast<int>(std::bit_width(by - 1));
  return {static_cast<int>(size), static_cast<unsigned>((((std::uint64_t{1} << shift) - by) << 32U) / by + 1), shift};
}

Axes Axes::of(const Order& order, std::size_t count) {
  const auto split = order.end() - static_cast<Index>(std::min(count, order.size()));
  return {{order.begin(), split}, {split, order.end()}};
}

Order Axes::order() const {
  Order all = rows;
  all.insert(all.end(), columns.begin(), columns.end());
  return all;
}

std::optional<Binding> try_bind(const View& view, const Axes& axes) {
  Binding binding{view.address.buffer, {.bytes = view.address.bytes, .width = static_cast<int>(size_of(view.type))}};
  if (view.size() == 0) return binding;
  const std::optional<Index> column_stride = view.merged_stride(axes.columns);
  if (!column_stride) return std::nullopt;
  Layout& layout = binding.layout;
  layout.column_stride = to_int(*column_stride);
  layout.in_quads = *column_stride == 1 && is_aligned(view, axes.rows, 4) ? 1 : 0;

  Ints sizes;
  for (const Index axis : std::views::reverse(axes.rows)) {
    if (view.shape[axis] == 1) continue;
    if (!sizes.empty() && view.strides[axis] == layout.strides[sizes.size() - 1] * sizes.back()) {
      sizes.back() *= view.shape[axis];
      continue;
    }
    if (sizes.size() == max_row_axes) return std::nullopt;
    layout.strides[sizes.size()] = to_int(view.strides[axis]);
    sizes.push_back(view.shape[axis]);
  }
  layout.rank = static_cast<int>(sizes.size());
  sizes.resize(max_row_axes, 1);
  for (int axis = 0; axis < max_row_axes - 1; ++axis) layout.sizes[axis] = divisor(sizes[axis]);

  binding.bytes = layout.width;
  for (Index axis = 0; axis < view.rank(); ++axis) binding.bytes *= view.strides[axis] != 0 ? view.shape[axis] : 1;
  return binding;
}

Index shortest_row_axis(const View& view, const Axes& axes) {
  return std::ranges::min(axes.rows, {},
                          [&](Index axis) { return view.shape[axis] > 1 ? view.shape[axis] : INT64_MAX; });
}

bool lies_in_chunks(const View& view, Index chunk) {
  return view.shape.back() % chunk == 0 && view.strides.back() == 1 &&
         is_aligned(view, axis_range(0, view.rank() - 1), chunk);
}

}  // namespace tercet::gpu

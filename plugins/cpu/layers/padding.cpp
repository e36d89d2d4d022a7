#include "plugins/cpu/layers/padding.hpp"

#include <algorithm>

#include "plugins/cpu/copy.hpp"
#include "plugins/cpu/simd/rearrange.hpp"

namespace tercet::cpu {
namespace {

/// Pads an image line by line, so that it can be a stage of a pipeline.
struct LinePadding {
  View source;
  View target;
  Index top;
  Index left;
  bool planar;

  Index line_size() const { return target.shape[1] * target.shape[3]; }
  Index source_line(Index row) const { return row % target.shape[2] - top; }
  Index source_offset(Index row) const {
    return row / target.shape[2] * source.strides[0] +
           std::clamp<Index>(source_line(row), 0, source.shape[2] - 1) * source.strides[2];
  }

  void operator()(const Frame& frame, Span rows, int /*worker*/) const {
    const Index channels = source.shape[1];
    const Index width = source.shape[3];
    const Index planes = planar ? channels : 1;
    const Index pixel = channels / planes;
    const Index plane_size = target.shape[3] * pixel;
    for (Index row = rows.begin; row < rows.end; ++row) {
      float* const line = frame.at(target.address) + row * line_size();
      if (source_line(row) < 0 || source_line(row) >= source.shape[2]) {
        std::fill_n(line, line_size(), 0.F);
        continue;
      }
      for (float* plane = line; plane != line + line_size(); plane += plane_size) {
        std::fill_n(plane, left * pixel, 0.F);
        std::fill(plane + (left + width) * pixel, plane + plane_size, 0.F);
      }
      const float* const from = frame.at(source.address) + source_offset(row);
      rearrange(
          planar
              ? Rearrangement{from, source.strides[1], source.strides[3], line + left, plane_size, channels, width}
              : Rearrangement{from, source.strides[3], source.strides[1], line + left * pixel, pixel, width, channels});
    }
  }
};

RowKernel padding_rows(const LinePadding& padding) {
  RowKernel kernel{.rows = padding.target.shape[0] * padding.target.shape[2],
                   .output = padding.target.address,
                   .row_bytes = padding.line_size() * Index{sizeof(float)},
                   .dense = true,
                   .input = padding.source.address,
                   .run = padding,
                   .cycles = static_cast<double>(padding.target.size()) / 8};
  if (AxisWalk(padding.source, {0, 2}).is_rising()) {
    kernel.reach = [padding, line = AxisWalk(padding.source, {1, 3}).extent()](Span rows) {
      return Span{padding.source_offset(rows.begin) + line.begin, padding.source_offset(rows.end - 1) + line.end};
    };
  }
  return kernel;
}

}  // namespace

View pad_for_convolution(Planner& planner, const View& source, const Ints& begin, const Shape& shape, bool planar) {
  const Order order = channels_last(shape.size());
  View target = planner.temporary(f32, shape, planar ? with_innermost(order, {source.rank() - 1}) : order);
  if (source.rank() == 4 && source.size() > 0) {
    planner.add_step("pad", padding_rows({source, target, begin[2], begin[3], planar}));
  } else {
    plan_padding(planner, source, begin, zero(planner, f32), target);
  }
  return target;
}

Index padded_size(const Window& window, std::size_t axis) {
  const Index reach =
      (window.output[axis] - 1) * window.strides[axis] + (window.kernel[axis] - 1) * window.dilations[axis] + 1;
  return std::max(reach, window.pads_begin[axis] + window.input[axis]);
}

WindowViews WindowViews::of(const View& padded, const Window& window) {
  WindowViews views{{padded.address, padded.type, {padded.shape[0]}, {padded.strides[0]}}, {.shape = window.kernel}};
  for (std::size_t axis = 0; axis < window.input.size(); ++axis) {
    views.pixels.shape.push_back(window.output[axis]);
    views.pixels.strides.push_back(padded.strides[axis + 2] * window.strides[axis]);
    views.taps.strides.push_back(padded.strides[axis + 2] * window.dilations[axis]);
  }
  return views;
}

View zero(Planner& planner, ElementType type) {
  static constexpr double bits = 0;
  return planner.constant(Tensor(type, {}, &bits));
}

void plan_padding(Planner& planner, const View& source, const Ints& begin, const View& fill, const View& target) {
  std::vector<Copy> copies;
  const auto fill_border = [&](const View& border) {
    if (border.size() > 0) copies.emplace_back(border, fill.reshaped({}).value().broadcast_to(border.shape));
  };
  View inside = target;
  for (const Index axis : target.order()) {
    const Index end = begin[axis] + source.shape[axis];
    fill_border(inside.sliced(axis, 0, begin[axis]));
    fill_border(inside.sliced(axis, end, target.shape[axis] - end));
    inside = inside.sliced(axis, begin[axis], source.shape[axis]);
  }
  copies.emplace_back(inside, source);
  const std::size_t table_bytes = copies.size() * sizeof(Copy);
  planner.add_step(
      "pad",
      [copies = std::move(copies)](const Frame& frame) {
        for (const Copy& copy : copies) copy(frame);
      },
      0, table_bytes);
}

}  // namespace tercet::cpu

#include "plugins/cpu/layers/phases.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace tercet::cpu {
namespace {

template <Index Stride>
struct PhaseSplit {
  View source;
  View target;
  Index top;
  Index left;

  /// One line of one channel into its `Stride` channels of a line of the target.
  void spread(const float* from, float* to) const {
    const Index step = source.strides[3];
    const Index pixel_size = target.shape[1];
    const Index pixels = target.shape[3];
    const auto copy_checked = [&](Index pixel) {
      for (Index phase = 0; phase < Stride; ++phase) {
        const Index column = pixel * Stride + phase - left;
        if (column >= 0 && column < source.shape[3]) to[pixel * pixel_size + phase] = from[column * step];
      }
    };
    const Index first = std::min(ceil_div(left, Stride), pixels);
    const Index end = std::clamp((left + source.shape[3]) / Stride, first, pixels);
    for (Index pixel = first; pixel < end; ++pixel) {
      const float* const square = from + (pixel * Stride - left) * step;
      if (step == 1) {
        std::memcpy(to + pixel * pixel_size, square, Stride * sizeof(float));
      } else {
        for (Index phase = 0; phase < Stride; ++phase) to[pixel * pixel_size + phase] = square[phase * step];
      }
    }
    if (first > 0) copy_checked(first - 1);
    if (end < pixels) copy_checked(end);
  }

  void operator()(const Frame& frame, Span rows, int /*worker*/) const {
    const Index line_size = target.shape[1] * target.shape[3];
    for (Index row = rows.begin; row < rows.end; ++row) {
      float* const line = frame.at(target.address) + row * line_size;
      std::fill_n(line, line_size, 0.F);
      const float* const image = frame.at(source.address) + row / target.shape[2] * source.strides[0];
      for (Index phase = 0; phase < Stride; ++phase) {
        const Index y = row % target.shape[2] * Stride + phase - top;
        for (Index channel = 0; y >= 0 && y < source.shape[2] && channel < source.shape[1]; ++channel) {
          spread(image + channel * source.strides[1] + y * source.strides[2],
                 line + (channel * Stride + phase) * Stride);
        }
      }
    }
  }
};

}  // namespace

View split_into_phases(Planner& planner, const View& x, Window& window) {
  const Index stride = window.strides[0];
  const Ints pads = std::exchange(window.pads_begin, {0, 0});
  for (std::size_t axis = 0; axis < 2; ++axis) {
    window.kernel[axis] = ceil_div(window.kernel[axis], stride);
    window.input[axis] = window.output[axis] + window.kernel[axis] - 1;
    window.strides[axis] = 1;
  }
  const Index channels = round_up(x.shape[1] * stride * stride, vector_unit().lanes);
  View target = planner.temporary(f32, {x.shape[0], channels, window.input[0], window.input[1]}, channels_last(4));
  RowKernel kernel{.rows = x.shape[0] * window.input[0],
                   .output = target.address,
                   .row_bytes = channels * window.input[1] * Index{sizeof(float)},
                   .dense = true,
                   .input = x.address,
                   .cycles = static_cast<double>(target.size()) / 2};
  if (stride == 2) {
    kernel.run = PhaseSplit<2>{x, target, pads[0], pads[1]};
  } else {
    kernel.run = PhaseSplit<4>{x, target, pads[0], pads[1]};
  }
  planner.add_step("pad", std::move(kernel));
  return target;
}

}  // namespace tercet::cpu

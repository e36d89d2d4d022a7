#include "plugins/cpu/layers/sliding_window.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

namespace tercet::cpu {
namespace {

constexpr std::size_t spatial_axes = 3;

struct Axis {
  Index kernel = 1;
  /// In the input's elements: to the first window, from window to window, and from tap to tap.
  Index start = 0;
  Index step = 0;
  Index tap_step = 0;
  /// By output position.
  std::vector<TapRange> ranges{TapRange()};
};

Axis describe_axis(const Window& window, std::size_t axis, Index stride) {
  const Index dilation = window.dilations[axis];
  Axis result{
      window.kernel[axis], -window.pads_begin[axis] * stride, window.strides[axis] * stride, dilation * stride, {}};
  result.ranges.reserve(window.output[axis]);
  for (Index position = 0; position < window.output[axis]; ++position) {
    result.ranges.push_back(window.taps_at(axis, position));
  }
  return result;
}

/// Of one window, inside the input.
Index most_taps(const Window& window) {
  Index taps = 1;
  for (std::size_t axis = 0; axis < window.input.size(); ++axis)
    taps *= std::min(window.kernel[axis], window.input[axis]);
  return taps;
}

class WindowStep {
 public:
  WindowStep(Planner& planner, const WindowFunction& function, const View& x, const Window& window)
      : function_(function),
        x_(x.address),
        image_stride_(x.strides[0]),
        channels_(x.shape[1]),
        out_(planner, Layout::matrix(channels_last(x.rank())), false),
        most_taps_(most_taps(window)) {
    const std::size_t missing = spatial_axes - window.input.size();
    for (std::size_t axis = 0; axis < window.input.size(); ++axis) {
      axes_[missing + axis] = describe_axis(window, axis, x.strides[axis + 2]);
    }
    planner.reserve_scratch(2 * most_taps_ * sizeof(Index));
  }

  static RowKernel as_rows(const WindowStep& step, const View& x, const Window& window) {
    RowKernel kernel = describe_lines(x, window, step.out_);
    kernel.run = [step](const Frame& frame, Span rows, int worker) {
      for (Index row = rows.begin; row < rows.end; ++row) step.run_row(frame, row, frame.scratch<Index>(worker));
    };
    return kernel;
  }

 private:
  void run_row(const Frame& frame, Index row, Index* tables) const {
    const auto& [depth, height, width] = axes_;
    const Index plane = row / std::ssize(height.ranges);
    const Index z = plane % std::ssize(depth.ranges);
    const Index y = row % std::ssize(height.ranges);
    const float* const corner = frame.at(x_) + plane / std::ssize(depth.ranges) * image_stride_ + depth.start +
                                z * depth.step + height.start + y * height.step + width.start;
    const Index pixels = std::ssize(width.ranges);
    const float* const weights = function_.weights ? frame.at(*function_.weights) : nullptr;

    // Neighbours with the same taps, as all are away from the edges, go to the kernel together.
    for (Index first = 0, end = 0; first < pixels; first = end) {
      while (end < pixels && width.ranges[end] == width.ranges[first]) ++end;
      const std::array ranges{depth.ranges[z], height.ranges[y], width.ranges[first]};
      const Index count = list_taps(ranges, tables, tables + most_taps_);
      const auto padded = [&](std::size_t axis) { return static_cast<float>(ranges[axis].padded); };
      const float counted = function_.count_pads ? padded(0) * padded(1) * padded(2) : static_cast<float>(count);
      float* const out = out_.at(frame, row * pixels + first, 0);
      combine_taps({function_.combine, corner + first * width.step, width.step, tables, count, out, out_.stride(),
                    end - first, channels_, function_.average ? 1.F / std::max(counted, 1.F) : 1.F, weights,
                    tables + most_taps_});
      for (Index pixel = 0; count == 0 && function_.combine == Combine::maximum && pixel < end - first; ++pixel) {
        std::fill_n(out + pixel * out_.stride(), channels_, std::numeric_limits<float>::lowest());
      }
    }
    out_.complete(frame, row * pixels, 0, pixels, channels_);
  }

  Index list_taps(const std::array<TapRange, spatial_axes>& ranges, Index* offsets, Index* weight_offsets) const {
    Index count = 0;
    for (Index z = ranges[0].first; z < ranges[0].end; ++z) {
      for (Index y = ranges[1].first; y < ranges[1].end; ++y) {
        for (Index x = ranges[2].first; x < ranges[2].end; ++x, ++count) {
          offsets[count] = z * axes_[0].tap_step + y * axes_[1].tap_step + x * axes_[2].tap_step;
          if (!function_.weights) continue;
          weight_offsets[count] = ((z * axes_[1].kernel + y) * axes_[2].kernel + x) * channels_;
        }
      }
    }
    return count;
  }

  WindowFunction function_;
  Address x_;
  Index image_stride_;
  Index channels_;
  Destination out_;
  /// Missing outer axes have one position and one tap.
  std::array<Axis, spatial_axes> axes_;
  Index most_taps_;
};

}  // namespace

View channels_last_input(Planner& planner) {
  const View x = planner.input(0);
  return x.is_contiguous(1) ? x : planner.arranged(x, Layout::dense(channels_last(x.rank())));
}

std::pair<Index, Index> lines_read(const View& x, const Window& window, Span rows) {
  const auto line_start = [&](Index row, Index tap) {
    const Index line = row % window.output[0] * window.strides[0] - window.pads_begin[0] + tap * window.dilations[0];
    return row / window.output[0] * x.strides[0] + std::clamp<Index>(line, 0, x.shape[2] - 1) * x.strides[2];
  };
  return {line_start(rows.begin, 0), line_start(rows.end - 1, window.kernel[0] - 1)};
}

RowKernel describe_lines(const View& x, const Window& window, const Destination& out, double tap_cycles) {
  const Index width = window.output.back();
  RowKernel kernel = out.describe_rows(x.shape[0] * element_count(window.output) / width, width);
  kernel.input = x.address;
  kernel.cycles += static_cast<double>(kernel.rows * width * ceil_div(x.shape[1], vector_unit().lanes)) *
                   (2 + tap_cycles * static_cast<double>(most_taps(window)));
  if (x.rank() != 4 || x.size() == 0 || !AxisWalk(x, {0, 2, 3}).is_rising()) return kernel;
  kernel.reach = [x, window](Span rows) {
    const auto [first, last] = lines_read(x, window, rows);
    return Span{first, last + (x.shape[3] - 1) * x.strides[3] + x.shape[1]};
  };
  return kernel;
}

void plan_sliding_window(Planner& planner, std::string_view kernel, const WindowFunction& function, Index macs) {
  const View x = channels_last_input(planner);
  const Window window = resolve_window(*planner.layer().op, planner.operands());
  planner.add_step(kernel, WindowStep::as_rows(WindowStep(planner, function, x, window), x, window), macs,
                   2 * std::reduce(window.output.begin(), window.output.end()) * sizeof(TapRange));
}

}  // namespace tercet::cpu

#include "plugins/cpu/layers/sliding_window.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

namespace tercet::cpu {
namespace {

constexpr std::size_t spatial_axes = 3;

/// To the first window, from window to window, and from tap to tap.
struct Steps {
  Index start = 0;
  Index window = 0;
  Index tap = 0;

  Index to(Index position) const { return start + position * window; }
};

struct Axis {
  Index kernel = 1;
  /// In the input as it lies, and in one row-major plane of it.
  Steps memory;
  Steps plane;
  /// By output position.
  std::vector<TapRange> ranges{TapRange()};
};

Axis describe_axis(const Window& window, std::size_t axis, Index stride) {
  const auto steps = [&](Index unit) {
    return Steps{-window.pads_begin[axis] * unit, window.strides[axis] * unit, window.dilations[axis] * unit};
  };
  Axis result{window.kernel[axis], steps(stride), steps(element_count(std::span(window.input).subspan(axis + 1))), {}};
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

/// A MaxPool's second output, with its channels last, and what an image and a channel add to an index.
struct Indices {
  Address address;
  Index image_step;
  Index channel_step;
};

Indices allocate_indices(Planner& planner, const View& x) {
  const Index axis = normalize_axis(planner.attributes().integer("axis"), x.rank());
  return {planner.output(Layout::dense(channels_last(x.rank())), 1).address,
          axis < 1 ? x.size(axis_range(1, x.rank())) : 0, axis < 2 ? x.size(axis_range(2, x.rank())) : 0};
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
    if (function.indices) indices_ = allocate_indices(planner, x);
    planner.reserve_scratch(2 * most_taps_ * sizeof(Index) + (indices_ ? channels_ * sizeof(std::int32_t) : 0));
  }

  static RowKernel as_rows(const WindowStep& step, const View& x, const Window& window) {
    RowKernel kernel = describe_lines(x, window, step.out_);
    kernel.has_second_output = step.indices_.has_value();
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
    const Index image = plane / std::ssize(depth.ranges);
    const float* const line = frame.at(x_) + image * image_stride_ + depth.memory.to(z) + height.memory.to(y);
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
      const Taps taps{function_.combine,
                      line + width.memory.to(first),
                      width.memory.window,
                      tables,
                      count,
                      out,
                      out_.stride(),
                      end - first,
                      channels_,
                      function_.average ? 1.F / std::max(counted, 1.F) : 1.F,
                      weights,
                      tables + most_taps_};
      combine_taps(taps);
      if (indices_) {
        const Index corner =
            image * indices_->image_step + depth.plane.to(z) + height.plane.to(y) + width.plane.to(first);
        write_indices(taps, corner, indices_->channel_step, tables,
                      frame.at<Index>(indices_->address) + (row * pixels + first) * channels_);
      }
      for (Index pixel = 0; count == 0 && function_.combine == Combine::maximum && pixel < end - first; ++pixel) {
        std::fill_n(out + pixel * out_.stride(), channels_, std::numeric_limits<float>::lowest());
      }
    }
    out_.complete(frame, row * pixels, 0, pixels, channels_);
  }

  /// `corner` is the index of the first window's, in channel 0. A window that covers only padding gives 0.
  void write_indices(const Taps& taps, Index corner, Index channel_step, Index* tables, Index* out) const {
    const Index* const places = tables + most_taps_;
    auto* const winners = reinterpret_cast<std::int32_t*>(tables + 2 * most_taps_);
    const Index channels = channels_;
    if (taps.count == 0) return std::fill(out, out + taps.pixels * channels, 0);
    for (Index pixel = 0; pixel < taps.pixels; ++pixel, out += channels, corner += axes_.back().plane.window) {
      find_maximal_taps(taps, pixel, winners);
      for (Index channel = 0; channel < channels; ++channel)
        out[channel] = corner + channel * channel_step + places[winners[channel]];
    }
  }

  /// `places` gets each tap's offset in the weights or, for indices, in a plane.
  Index list_taps(const std::array<TapRange, spatial_axes>& ranges, Index* offsets, Index* places) const {
    Index count = 0;
    for (Index z = ranges[0].first; z < ranges[0].end; ++z) {
      for (Index y = ranges[1].first; y < ranges[1].end; ++y) {
        for (Index x = ranges[2].first; x < ranges[2].end; ++x, ++count) {
          offsets[count] = z * axes_[0].memory.tap + y * axes_[1].memory.tap + x * axes_[2].memory.tap;
          if (indices_) places[count] = z * axes_[0].plane.tap + y * axes_[1].plane.tap + x * axes_[2].plane.tap;
          if (function_.weights) places[count] = ((z * axes_[1].kernel + y) * axes_[2].kernel + x) * channels_;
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
  std::optional<Indices> indices_;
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

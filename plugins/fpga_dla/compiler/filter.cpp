#include "plugins/fpga_dla/compiler/filter.hpp"

#include <algorithm>
#include <cmath>

namespace tercet::fpga {
namespace {

std::int64_t filter_count(const Kernel& kernel) {
  return static_cast<std::int64_t>(kernel.values.size()) / (kernel.inputs * kernel.rows * kernel.columns);
}

std::int64_t filter_start(const Kernel& kernel, std::int64_t filter) {
  return filter / kernel.outputs * kernel.group_stride + filter % kernel.outputs * kernel.output_stride;
}

/// The smallest and largest square of a filter's weights, and the sum of them all.
struct Squares {
  double least = INFINITY;
  double most = 0;
  double sum = 0;
};

Squares squares_of(const Kernel& kernel, std::int64_t filter) {
  const std::span<const float> values = kernel.values.data<float>().subspan(filter_start(kernel, filter));
  Squares squares;
  for (std::int64_t input = 0; input < kernel.inputs; ++input) {
    for (const double weight : values.subspan(input * kernel.input_stride, kernel.rows * kernel.columns)) {
      const double square = weight * weight;
      squares = {std::min(squares.least, square), std::max(squares.most, square), squares.sum + square};
    }
  }
  return squares;
}

bool leaves_kernel(const Axis& axis, std::int64_t offset, std::int64_t size) {
  const std::int64_t first = axis.first_tap + offset;
  const std::int64_t last = first + (axis.taps - 1) * axis.tap_step;
  return std::min(first, last) < 0 || std::max(first, last) >= size;
}

}  // namespace

Filter::Filter(const Architecture& architecture, const Sweep& sweep, Mode mode)
    : c_vec_(architecture.c_vec),
      sweep_(sweep),
      winograd_(mode == Mode::winograd),
      lanes_(sweep.mode == Mode::depthwise ? 1 : c_vec_),
      columns_(sweep.tap_columns(mode) * (winograd_ ? winograd_taps : 1)),
      taps_(mode == Mode::maximum ? 0 : sweep.depth * sweep.rows.taps * columns_ * lanes_),
      transformed_(winograd_ ? sweep.filter_slots(architecture, mode) * lanes_ : 0) {}

void Filter::read(std::int64_t output_lane) {
  std::ranges::fill(taps_, 0.0);
  const OutputLane& output = sweep_.output_lanes[output_lane];
  if (output.filter >= 0 && !taps_.empty()) {
    const std::int64_t first = output_lane / c_vec_ * sweep_.block_step * c_vec_;
    gather(output, first + (sweep_.mode == Mode::depthwise ? output_lane % c_vec_ : 0));
  }
  if (winograd_) transform();
}

void Filter::gather(const OutputLane& output, std::int64_t first_input) {
  const Kernel& kernel = sweep_.kernel;
  const std::int64_t group = output.filter / kernel.outputs;
  const float* values = kernel.values ? kernel.values.data<float>().data() : nullptr;
  const std::int64_t base = filter_start(kernel, output.filter);
  const std::int64_t units = kernel.state_values ? kernel.state_values.shape().back() : 0;
  const float* state_values = units > 0 ? &kernel.state_values.data<float>()[output.filter * units] : nullptr;
  double* tap = taps_.data();
  for (std::int64_t block = 0; block < sweep_.depth; ++block) {
    const Lane* inputs = &sweep_.input_lanes[first_input + block * c_vec_];
    for (std::int64_t u = 0; u < sweep_.rows.taps; ++u, tap += columns_ * lanes_) {
      for (std::int64_t v = 0; v < sweep_.columns.taps; ++v) {
        for (std::int64_t lane = 0; lane < lanes_; ++lane) {
          const std::int64_t channel = inputs[lane].channel - group * kernel.inputs;
          const std::int64_t y = sweep_.rows.first_tap + u * sweep_.rows.tap_step + inputs[lane].y;
          const std::int64_t x = sweep_.columns.first_tap + v * sweep_.columns.tap_step + inputs[lane].x;
          if (channel < 0 || channel >= kernel.inputs) continue;
          if (y < 0 || y >= kernel.rows || x < 0 || x >= kernel.columns) continue;
          if (const std::int64_t unit = channel - (kernel.inputs - units); unit >= 0) {
            tap[lane] = output.scale * state_values[unit];
            continue;
          }
          const std::int64_t index = base + channel * kernel.input_stride + y * kernel.columns + x;
          tap[v * lanes_ + lane] = values != nullptr ? output.scale * values[index] : output.scale;
        }
      }
    }
  }
}

void Filter::transform() {
  for (std::int64_t step = 0; step < std::ssize(transformed_) / (winograd_inputs * lanes_); ++step) {
    for (std::int64_t lane = 0; lane < lanes_; ++lane) {
      const double* g = &taps_[step * winograd_taps * lanes_ + lane];
      const double g0 = g[0];
      const double g1 = g[lanes_];
      const double g2 = g[2 * lanes_];
      double* slot = &transformed_[step * winograd_inputs * lanes_ + lane];
      slot[0] = g0;
      slot[lanes_] = (g0 + g1 + g2) * (-2.0 / 3);
      slot[2 * lanes_] = (g0 - g1 + g2) * (-2.0 / 3);
      slot[3 * lanes_] = (g0 + 2 * g1 + 4 * g2) * (1.0 / 6);
      slot[4 * lanes_] = (g0 - 2 * g1 + 4 * g2) * (1.0 / 6);
      slot[5 * lanes_] = g2;
    }
  }
}

bool suits_winograd(const Kernel& kernel) {
  constexpr double greatest_peak_to_rms = 25;
  if (!kernel.values) return true;
  const auto length = static_cast<double>(kernel.inputs * kernel.rows * kernel.columns);
  double squared_ratios = 0;
  for (std::int64_t filter = 0; filter < filter_count(kernel); ++filter) {
    const Squares squares = squares_of(kernel, filter);
    if (squares.sum > 0) squared_ratios += squares.most / squares.sum * length;
  }
  return squared_ratios <= greatest_peak_to_rms * greatest_peak_to_rms * static_cast<double>(filter_count(kernel));
}

bool is_binary(const Kernel& kernel) {
  for (std::int64_t filter = 0; filter < filter_count(kernel); ++filter) {
    const Squares squares = squares_of(kernel, filter);
    if (squares.least != squares.most) return false;
  }
  return true;
}

bool has_zero_weights(const Sweep& sweep) {
  if (sweep.mode != Mode::direct) return sweep.mode == Mode::depthwise;
  const Kernel& kernel = sweep.kernel;
  // A move of lanes may drop channels by calling them holes, and those are not zero.
  if (!kernel.values) return true;
  const std::int64_t group = std::ranges::max(sweep.input_lanes, {}, &Lane::channel).channel / kernel.inputs;
  const auto lacks_weights = [&](const Lane& lane) {
    return lane.channel >= 0 &&
           (lane.channel / kernel.inputs != group || leaves_kernel(sweep.rows, lane.y, kernel.rows) ||
            leaves_kernel(sweep.columns, lane.x, kernel.columns));
  };
  const auto is_of_other_group = [&](const OutputLane& lane) {
    return lane.filter >= 0 && lane.filter / kernel.outputs != group;
  };
  return std::ranges::any_of(sweep.input_lanes, lacks_weights) ||
         std::ranges::any_of(sweep.output_lanes, is_of_other_group);
}

}  // namespace tercet::fpga

#include <algorithm>

#include "plugins/cpu/layers/convolution.hpp"
#include "plugins/cpu/layers/depthwise_step.hpp"
#include "plugins/cpu/layers/sliding_window.hpp"
#include "plugins/cpu/simd/depthwise.hpp"
#include "plugins/cpu/simd/rearrange.hpp"

namespace tercet::cpu {
namespace {

constexpr Index lines_at_once = 5;

struct StripStep {
  Window window;
  View x;
  Destination out;
  const float* weights;
  Index group_size;

  void convolve(const Frame& frame, Span rows, Span channels) const {
    const Index blocks = ceil_div(rows.size(), lines_at_once);
    for (Index block = 0; block < blocks; ++block) {
      const Span lines = rows.part(block, blocks);
      for (Index phase = 0; phase < std::min(window.dilations[1], window.output[1]); ++phase)
        convolve_phase(frame, lines, phase, channels);
      out.complete(frame, lines.begin * window.output[1], channels.begin, lines.size() * window.output[1],
                   channels.size());
    }
  }

  /// With a dilation of d and a stride of 1, every d-th output is a plain convolution of every d-th input.
  void convolve_phase(const Frame& frame, Span rows, Index phase, Span channels) const {
    const Index step = window.dilations[1];
    const Index pad = ceil_div(window.pads_begin[1] - phase, step);
    const Index left = phase - window.pads_begin[1] + pad * step;
    std::array<DepthwiseLine, lines_at_once> lines;
    Finish finish;
    for (Index row = rows.begin; row < rows.end; ++row) {
      const Index y = row % window.output[0];
      const TapRange taps = window.taps_at(0, y);
      const Index top = y * window.strides[0] - window.pads_begin[0] + taps.first * window.dilations[0];
      const Index pixel = row * window.output[1] + phase;
      finish = out.finish(frame, pixel, channels.begin);
      lines[row - rows.begin] = {frame.at(x.address) + row / window.output[0] * x.strides[0] + top * x.strides[2] +
                                     left * x.strides[3] + channels.begin,
                                 weights + taps.first * group_size * window.kernel[1] * x.shape[1] + channels.begin,
                                 taps.end - taps.first, out.at(frame, pixel, channels.begin), finish.residual};
    }
    finish.residual_stride *= step;
    convolve_depthwise({.lines = std::span(lines).first(rows.size()),
                        .row_stride = x.strides[2] * window.dilations[0],
                        .pixel_stride = x.strides[3] * step,
                        .width = ceil_div(x.shape[3] - left, step),
                        .pad_left = pad,
                        .weight_stride = x.shape[1],
                        .kernel_columns = window.kernel[1],
                        .stride = window.strides[1],
                        .channels = channels.size(),
                        .out_stride = out.stride() * step,
                        .out_width = ceil_div(window.output[1] - phase, step),
                        .group_size = group_size,
                        .finish = finish});
  }
};

void plan_strips(Planner& planner, const float* weights, Index group_size) {
  const View x = channels_last_input(planner);
  const auto step =
      std::make_shared<const StripStep>(resolve_window(*planner.layer().op, planner.operands()), x,
                                        Destination(planner, Layout::matrix(channels_last(4))), weights, group_size);
  RowKernel lines = describe_lines(x, step->window, step->out);
  lines.cycles += cycles_for_macs(planner.macs() / group_size * (group_size - 1));
  const Index lanes = vector_unit().lanes;
  add_depthwise_step(
      planner, group_size == 1 ? "depthwise" : "narrow_groups", std::move(lines), lanes, 2 * lanes,
      [step](const Frame& frame, Span rows, Span channels, int) { step->convolve(frame, rows, channels); });
}

bool fits_strips(const ConvolutionFacts& facts) {
  return facts.kernel.size() == 2 && (!facts.is_dilated() || facts.strides[1] == 1) &&

         has_depthwise_kernel(facts.kernel[1], facts.strides[1], facts.groups * facts.inputs, facts.inputs);
}

/// From [channel][member][row][column] to [row][member][column][channel].
void pack_taps(const ConvolutionFacts& facts, float* to) {
  const Index channels = facts.groups * facts.outputs;
  const Index taps = element_count(facts.kernel);
  const Index columns = facts.kernel.back();
  for (Index first = 0; first < taps; first += columns) {
    for (Index member = 0; member < facts.inputs; ++member, to += columns * channels) {
      rearrange({facts.weights.data<float>().data() + member * taps + first, 1, facts.inputs * taps, to, channels,
                 columns, channels});
    }
  }
}

}  // namespace

bool has_narrow_groups(const ConvolutionFacts& facts) {
  if (facts.groups == 1 || facts.inputs != facts.outputs) return false;
  const Index lanes = vector_unit().lanes;
  return facts.inputs == 1 || (facts.inputs < lanes && lanes % facts.inputs == 0 && fits_strips(facts));
}

Kernel depthwise_convolution(const ConvolutionFacts& facts, const Compilation& compilation) {
  const Tensor packed = compilation.packer.pack("taps", {facts.weights}, f32, facts.weights.shape(),
                                                [&](const Tensor& to) { pack_taps(facts, to.data<float>().data()); });
  return {[packed, in_strips = fits_strips(facts), group_size = facts.inputs](Planner& planner) {
            const float* const weights = packed.data<float>().data();
            if (in_strips) return plan_strips(planner, weights, group_size);
            plan_sliding_window(planner, "depthwise_taps", {.combine = Combine::filter, .weights = weights},
                                planner.macs());
          },
          true, 1};
}

}  // namespace tercet::cpu

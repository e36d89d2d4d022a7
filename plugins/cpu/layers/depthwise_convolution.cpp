#include <algorithm>

#include "plugins/cpu/layers/convolution.hpp"
#include "plugins/cpu/layers/product.hpp"
#include "plugins/cpu/layers/sliding_window.hpp"
#include "plugins/cpu/simd/depthwise.hpp"
#include "plugins/cpu/simd/rearrange.hpp"

namespace tercet::cpu {
namespace {

struct StripStep {
  Window window;
  View x;
  Destination out;
  const float* weights;

  void convolve(const Frame& frame, Span rows, Span channels) const {
    for (Index row = rows.begin; row < rows.end; ++row) {
      for (Index phase = 0; phase < std::min(window.dilations[1], window.output[1]); ++phase)
        convolve_phase(frame, row, phase, channels);
      out.complete(frame, row * window.output[1], channels.begin, window.output[1], channels.size());
    }
  }

  /// With a dilation of d and a stride of 1, every d-th output is a plain convolution of every d-th input.
  void convolve_phase(const Frame& frame, Index row, Index phase, Span channels) const {
    const Index line = row % window.output[0];
    const TapRange taps = window.taps_at(0, line);
    const Index top = line * window.strides[0] - window.pads_begin[0] + taps.first * window.dilations[0];
    const Index step = window.dilations[1];
    const Index pad = ceil_div(window.pads_begin[1] - phase, step);
    const Index left = phase - window.pads_begin[1] + pad * step;
    const Index pixel = row * window.output[1] + phase;
    Finish finish = out.finish(frame, pixel, channels.begin);
    finish.residual_stride *= step;
    convolve_depthwise_row({.x = frame.at(x.address) + row / window.output[0] * x.strides[0] + top * x.strides[2] +
                                 left * x.strides[3] + channels.begin,
                            .row_stride = x.strides[2] * window.dilations[0],
                            .pixel_stride = x.strides[3] * step,
                            .width = ceil_div(x.shape[3] - left, step),
                            .pad_left = pad,
                            .weights = weights + taps.first * window.kernel[1] * x.shape[1] + channels.begin,
                            .weight_stride = x.shape[1],
                            .kernel_rows = taps.end - taps.first,
                            .kernel_columns = window.kernel[1],
                            .stride = window.strides[1],
                            .channels = channels.size(),
                            .out = out.at(frame, pixel, channels.begin),
                            .out_stride = out.stride() * step,
                            .out_width = ceil_div(window.output[1] - phase, step),
                            .finish = finish});
  }
};

void plan_strips(Planner& planner, const float* weights) {
  const View x = channels_last_input(planner);
  const auto step = std::make_shared<const StripStep>(resolve_window(*planner.layer().op, planner.operands()), x,
                                                      Destination(planner, Layout::matrix(channels_last(4))), weights);
  const Index channels = x.shape[1];
  RowKernel lines = describe_lines(x, step->window, step->out);
  lines.run = [step, channels](const Frame& frame, Span rows, int) { step->convolve(frame, rows, {0, channels}); };

  // Shared out as the product before it was, each thread finds its input in its own cache.
  const Index lanes = vector_unit().lanes;
  const Index parts = planner.threads();
  if (!shares_out_columns(x.size() / channels, channels, parts) || channels < 2 * lanes * parts)
    return planner.add_step("depthwise", std::move(lines), planner.macs());
  const auto by_channels = [=, rows = lines.rows](const Frame& frame) {
    frame.workers.for_each(parts, [&](Index part, int) {
      const Span vectors = Span{0, ceil_div(channels, lanes)}.part(part, parts);
      step->convolve(frame, {0, rows}, {vectors.begin * lanes, std::min(vectors.end * lanes, channels)});
    });
  };
  planner.add_step("depthwise", by_channels, planner.macs());
  planner.offer_rows(std::move(lines));
}

}  // namespace

Kernel depthwise_convolution(const ConvolutionFacts& facts, const Compilation& compilation) {
  const Index taps = element_count(facts.kernel);
  const Tensor packed =
      compilation.packer.pack("taps", {facts.weights}, f32, {taps, facts.groups}, [&](const Tensor& to) {
        rearrange(
            {facts.weights.data<float>().data(), 1, taps, to.data<float>().data(), facts.groups, taps, facts.groups});
      });
  const bool in_strips = facts.kernel.size() == 2 && (!facts.dilated || facts.strides[1] == 1) &&
                         facts.groups >= vector_unit().lanes && has_depthwise_kernel(facts.kernel[1], facts.strides[1]);
  return {[packed, in_strips](Planner& planner) {
            const float* const weights = packed.data<float>().data();
            if (in_strips) return plan_strips(planner, weights);
            plan_sliding_window(planner, "depthwise_taps", {.combine = Combine::filter, .weights = weights},
                                planner.macs());
          },
          true, 1};
}

}  // namespace tercet::cpu

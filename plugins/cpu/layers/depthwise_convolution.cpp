#include <algorithm>

#include "plugins/cpu/layers/convolution.hpp"
#include "plugins/cpu/layers/sliding_window.hpp"
#include "plugins/cpu/simd/depthwise.hpp"
#include "plugins/cpu/simd/rearrange.hpp"

namespace tercet::cpu {
namespace {

void plan_strips(Planner& planner, const float* weights) {
  const Window window = resolve_window(*planner.layer().op, planner.operands());
  const View x = channels_last_input(planner);
  const Destination out(planner, Layout::matrix(channels_last(4)));
  const auto run = [=](const Frame& frame) {
    const Index channels = x.shape[1];
    const Index height = window.output[0];
    const Index width = window.output[1];
    frame.workers.for_ranges(
        x.shape[0] * height, width * channels * window.kernel[0], [&](Index begin, Index end, int) {
          for (Index row = begin; row < end; ++row) {
            const TapRange taps = window.taps_at(0, row % height);
            const Index top = row % height * window.strides[0] - window.pads_begin[0] + taps.first;
            convolve_depthwise_row({.x = frame.at(x.address) + row / height * x.strides[0] + top * x.strides[2],
                                    .row_stride = x.strides[2],
                                    .pixel_stride = x.strides[3],
                                    .width = x.shape[3],
                                    .pad_left = window.pads_begin[1],
                                    .weights = weights + taps.first * window.kernel[1] * channels,
                                    .kernel_rows = taps.end - taps.first,
                                    .kernel_columns = window.kernel[1],
                                    .stride = window.strides[1],
                                    .channels = channels,
                                    .out = out.at(frame, row * width, 0),
                                    .out_stride = out.stride(),
                                    .out_width = width,
                                    .finish = out.finish(frame, row * width, 0)});
            out.complete(frame, row * width, 0, width, channels);
          }
        });
  };
  planner.add_step("depthwise", run, planner.macs());
}

}  // namespace

Kernel depthwise_convolution(const ConvolutionFacts& facts) {
  const Index taps = element_count(facts.kernel);
  const Tensor packed(f32, {taps, facts.groups});
  rearrange(
      {facts.weights.data<float>().data(), 1, taps, packed.data<float>().data(), facts.groups, taps, facts.groups});
  const bool in_strips = facts.kernel.size() == 2 && !facts.dilated && facts.groups >= vector_unit().lanes &&
                         has_depthwise_kernel(facts.kernel[1], facts.strides[1]);
  return {[packed, in_strips](Planner& planner) {
            const float* const weights = packed.data<float>().data();
            if (in_strips) return plan_strips(planner, weights);
            plan_sliding_window(planner, "depthwise_taps", {.combine = Combine::filter, .weights = weights},
                                planner.macs());
          },
          true, 1};
}

}  // namespace tercet::cpu

#pragma once

#include "plugins/cpu/layers/product.hpp"

namespace tercet::cpu {

/// Adds the step of a depthwise convolution, which `convolve(frame, rows, channels, worker)` computes. `lines` lacks
/// only `run`. Threads may share out the channels instead, in whole granules, if each gets at least `least`.
template <class Convolve>
void add_depthwise_step(Planner& planner, std::string_view kernel, RowKernel lines, Index granule, Index least,
                        Convolve convolve) {
  const Shape input = to_shape(planner.operands()[0].shape);
  const Span channels{0, planner.output_shape()[1]};
  lines.run = [=](const Frame& frame, Span rows, int worker) { convolve(frame, rows, channels, worker); };

  // Shared out as the product before it was, each thread finds its input in its own cache.
  const Index parts = planner.threads();
  const bool prefers_channels =
      lines.rows < parts || shares_out_columns(element_count(input) / input[1], channels.end, parts);
  if (!prefers_channels || channels.end < least * parts)
    return planner.add_step(kernel, std::move(lines), planner.macs());
  const auto by_channels = [=, rows = Span{0, lines.rows}](const Frame& frame) {
    frame.workers.for_each(
        parts, [&](Index part, int worker) { convolve(frame, rows, channels.part(part, parts, granule), worker); });
  };
  planner.add_step(kernel, by_channels, planner.macs());
  planner.offer_rows(std::move(lines));
}

}  // namespace tercet::cpu

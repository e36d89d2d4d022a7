#include <algorithm>

#include "plugins/cpu/copy.hpp"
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
  Address weights;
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
      lines[row - rows.begin] = {
          frame.at(x.address) + row / window.output[0] * x.strides[0] + top * x.strides[2] + left * x.strides[3] +
              channels.begin,
          frame.at(weights) + taps.first * group_size * window.kernel[1] * x.shape[1] + channels.begin,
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

/// The input with its channels innermost, and each as often as outputs read it.
View repeated_input(Planner& planner) {
  const Index channels = planner.output_shape()[1];
  const View x = planner.input(0);
  if (x.shape[1] == channels) return channels_last_input(planner);
  Shape shape = x.shape;
  shape[1] = channels;
  View result = planner.temporary(f32, shape, channels_last(shape.size()));
  const Index repeats = channels / x.shape[1];
  for (Index copy = 0; copy < repeats && x.size() > 0; ++copy)
    planner.add_step("reorder", Copy(result.sliced(1, copy, x.shape[1], repeats), x));
  return result;
}

/// Makes a signal a picture of one line.
void add_line_axis(View& x, Window& window) {
  x.shape.insert(x.shape.begin() + 2, 1);
  x.strides.insert(x.strides.begin() + 2, x.shape[3] * x.strides[2]);
  for (Ints* sizes : {&window.kernel, &window.strides, &window.dilations, &window.input, &window.output})
    sizes->insert(sizes->begin(), 1);
  for (Ints* pads : {&window.pads_begin, &window.pads_end}) pads->insert(pads->begin(), 0);
}

void plan_strips(Planner& planner, Address weights, Index group_size) {
  View x = repeated_input(planner);
  Window window = resolve_window(*planner.layer().op, planner.operands());
  const Destination out(planner, Layout::matrix(channels_last(x.rank())));
  if (x.rank() == 3) add_line_axis(x, window);
  const auto step = std::make_shared<const StripStep>(std::move(window), x, out, weights, group_size);
  RowKernel lines = describe_lines(x, step->window, step->out);
  lines.cycles += cycles_for_macs(planner.macs() / group_size * (group_size - 1));
  const Index lanes = vector_unit().lanes;
  add_depthwise_step(
      planner, group_size == 1 ? "depthwise" : "narrow_groups", std::move(lines), lanes, 2 * lanes,
      [step](const Frame& frame, Span rows, Span channels, int) { step->convolve(frame, rows, channels); });
}

bool fits_strips(const ConvolutionFacts& facts) {
  const Index stride = facts.strides.back();
  return facts.kernel.size() <= 2 && (!facts.is_dilated() || stride == 1) &&
         has_depthwise_kernel(facts.kernel.back(), stride, facts.groups * facts.outputs, facts.inputs);
}

/// Whether a signal comes in pieces so short that most of a strip would be wasted.
bool is_streamed(const Shape& output) {
  constexpr Index least_pixels = 4;
  return output.size() == 3 && output.back() < least_pixels;
}

/// From [channel][member][row][column] to [row][member][column][channel].
void pack_taps(const ConvolutionFacts& facts, const float* from, float* to) {
  const Index channels = facts.groups * facts.outputs;
  const Index taps = element_count(facts.kernel);
  const Index columns = facts.kernel.back();
  for (Index first = 0; first < taps; first += columns) {
    for (Index member = 0; member < facts.inputs; ++member, to += columns * channels) {
      rearrange({from + member * taps + first, 1, facts.inputs * taps, to, channels, columns, channels});
    }
  }
}

void plan_with(Planner& planner, const ConvolutionFacts& facts, Address packed) {
  if (fits_strips(facts) && (facts.outputs > 1 || !is_streamed(planner.output_shape())))
    return plan_strips(planner, packed, facts.inputs);
  plan_sliding_window(planner, "depthwise_taps", {.combine = Combine::filter, .weights = packed}, planner.macs());
}

}  // namespace

bool has_narrow_groups(const ConvolutionFacts& facts) {
  const Index lanes = vector_unit().lanes;
  if (facts.groups == 1) return false;
  if (facts.inputs != facts.outputs) return facts.inputs == 1 && facts.outputs < lanes && fits_strips(facts);
  return facts.inputs == 1 || (facts.inputs < lanes && lanes % facts.inputs == 0 && fits_strips(facts));
}

void plan_computed_depthwise(Planner& planner, const ConvolutionFacts& facts, Address weights) {
  const Index size = facts.groups * facts.outputs * facts.inputs * element_count(facts.kernel);
  const Address packed = planner.temporary(f32, {size}, {0}).address;
  planner.add_step("pack", [=](const Frame& frame) { pack_taps(facts, frame.at(weights), frame.at(packed)); });
  plan_with(planner, facts, packed);
}

Kernel depthwise_convolution(const ConvolutionFacts& facts, const Compilation& compilation) {
  const Tensor packed = compilation.packer.pack(
      "taps", {facts.weights}, f32, facts.weights.shape(),
      [&](const Tensor& to) { pack_taps(facts, facts.weights.data<float>().data(), to.data<float>().data()); });
  // The kernel may not keep the source weights alive.
  ConvolutionFacts sizes = facts;
  sizes.weights = {};
  return {[packed, sizes](Planner& planner) { plan_with(planner, sizes, planner.constant(packed).address); }, true, 1};
}

}  // namespace tercet::cpu

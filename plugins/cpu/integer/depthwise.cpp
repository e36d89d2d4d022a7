// Integer depthwise convolutions. Four lines of the window are interleaved, so that one instruction sums a column of
// it.
#include <algorithm>
#include <cstring>

#include "plugins/cpu/integer/integer.hpp"
#include "plugins/cpu/layers/depthwise_step.hpp"
#include "plugins/cpu/layers/sliding_window.hpp"
#include "tercet/plugin/ops.hpp"

namespace tercet::cpu {
namespace {

/// A piece of a line has at most so many channels, and about so many quads, which fit the first level cache.
constexpr Index piece_channels = 256;
constexpr Index piece_words = 4096;

struct Filters {
  Index channels;
  Index height;
  Index width;
  /// The window's lines. Where the weights have zero points, each comes again with their negatives as its weights.
  Index lines;
  /// As [quad of lines][column][channel], and then each channel's sum.
  Tensor packed{};

  Index planes() const { return ceil_div(lines, quad); }
  Index taps() const { return planes() * width; }
  Index stride() const { return round_up(channels, vector_unit().lanes); }
};

Filters pack_filters(const Node& node, const Compilation& compilation) {
  const SignedWeights weights(node);
  const Shape& shape = weights.source().shape();
  Filters filters{shape[0], shape[3], shape[4], shape[3] * (weights.zero_points().empty() ? 1 : 2)};
  const Index stride = filters.stride();
  const auto fill = [&](const Tensor& packed) {
    const std::span<std::int32_t> words = packed.data<std::int32_t>();
    std::ranges::fill(words, 0);
    for (Index channel = 0; channel < filters.channels; ++channel) {
      for (Index line = 0; line < filters.lines; ++line) {
        for (Index column = 0; column < filters.width; ++column) {
          const auto weight = line < filters.height
                                  ? weights[(channel * filters.height + line) * filters.width + column]
                                  : static_cast<std::int8_t>(-weights.zero_points()[channel]);
          std::int32_t& word = words[(line / quad * filters.width + column) * stride + channel];
          reinterpret_cast<std::int8_t*>(&word)[line % quad] = weight;
          words[filters.taps() * stride + channel] += weight;
        }
      }
    }
  };
  filters.packed = compilation.packer.pack("line quads", {weights.source()}, i32, {filters.taps() + 1, stride}, fill);
  return filters;
}

class DepthwiseStep {
 public:
  DepthwiseStep(Planner& planner, const Filters& filters, CodeKernels kernels)
      : filters_(filters),
        kernels_(kernels),
        x_(channels_last_input(planner)),
        window_(resolve_window(ops::GroupConvolution, planner.operands())),
        out_(planner, Layout::matrix(channels_last(4))),
        lanes_(vector_unit().lanes),
        weight_stride_(filters.stride()) {
    const Index channels = std::min(filters.channels, piece_channels);
    const Index pieces = ceil_div(window_.output[1] * window_.strides[1] * channels * filters.planes(), piece_words);
    piece_pixels_ = std::max(ceil_div(window_.output[1], pieces), depthwise_strip);
    if (piece_pixels_ % (depthwise_strip - 1) != 0) piece_pixels_ = round_up(piece_pixels_, depthwise_strip);
    plane_words_ = round_up(input_pixels(piece_pixels_ + depthwise_strip) * channels + quad * lanes_, lanes_);
    sums_words_ = (piece_pixels_ + depthwise_strip) * round_up(channels, lanes_);
    planner.reserve_scratch((filters.planes() * plane_words_ + sums_words_) * sizeof(std::int32_t) +
                            filters.taps() * sizeof(Index));
  }

  RowKernel describe() const {
    RowKernel kernel = out_.describe_rows(x_.shape[0] * window_.output[0], window_.output[1]);
    describe_code_lines(kernel, x_, window_);
    const Index vectors = kernel.rows * window_.output[1] * ceil_div(filters_.channels, lanes_);
    kernel.cycles += static_cast<double>(vectors * filters_.planes()) *
                     (1.5 * static_cast<double>(window_.strides[1]) + 0.6 * static_cast<double>(filters_.width));
    return kernel;
  }

  void convolve(const Frame& frame, Span rows, Span channels, int worker) const {
    const Index width = window_.output[1];
    for (Index row = rows.begin; row < rows.end; ++row) {
      for (Index channel = channels.begin; channel < channels.end; channel += piece_channels) {
        for (Index pixel = 0; pixel < width; pixel += piece_pixels_) {
          convolve_piece(frame, row, {pixel, std::min(pixel + piece_pixels_, width)},
                         {channel, std::min(channel + piece_channels, channels.end)},
                         frame.scratch<std::int32_t>(worker));
        }
      }
    }
  }

 private:
  Index input_pixels(Index outputs) const {
    return (outputs - 1) * window_.strides[1] + (filters_.width - 1) * window_.dilations[1] + 1;
  }

  /// Null for a line of padding.
  const std::uint8_t* line_start(const std::uint8_t* image, Index top, Index line) const {
    const Index place = top + (line < filters_.height ? line : line - filters_.height) * window_.dilations[0];
    return line < filters_.lines && place >= 0 && place < x_.shape[2] ? image + place * x_.strides[2] : nullptr;
  }

  void convolve_piece(const Frame& frame, Index row, Span pixels, Span channels, std::int32_t* scratch) const {
    std::int32_t* const sums = scratch + filters_.planes() * plane_words_;
    auto* const tap_offsets = reinterpret_cast<Index*>(sums + sums_words_);
    const int zero_point = out_.input_zero_point(frame);
    const Index count = channels.size();
    const Index left = pixels.begin * window_.strides[1] - window_.pads_begin[1];
    const Index span = input_pixels(pixels.size());
    const Index before = std::clamp<Index>(-left, 0, span);
    const Index end = std::clamp(x_.shape[3] - left, before, span);
    const Index top = row % window_.output[0] * window_.strides[0] - window_.pads_begin[0];
    const std::uint8_t* const image = frame.at<std::uint8_t>(x_.address) + row / window_.output[0] * x_.strides[0] +
                                      (left + before) * x_.strides[3] + channels.begin;
    for (Index plane = 0; plane < filters_.planes(); ++plane) {
      std::int32_t* const words = scratch + plane * plane_words_;
      FourLines source{
          {}, static_cast<std::uint8_t>(zero_point), x_.strides[3], end - before, count, words + before * count};
      for (Index line = 0; line < quad; ++line) source.lines[line] = line_start(image, top, plane * quad + line);
      std::memset(words, zero_point, before * count * quad);
      interleave_lines(source);
      std::memset(words + end * count, zero_point, (span - end) * count * quad);
      for (Index column = 0; column < filters_.width; ++column) {
        tap_offsets[plane * filters_.width + column] = plane * plane_words_ + column * window_.dilations[1] * count;
      }
    }
    const std::int32_t* const weights = filters_.packed.data<std::int32_t>().data() + channels.begin;
    const Index sums_stride = round_up(count, lanes_);
    kernels_.convolve({scratch, window_.strides[1] * count, tap_offsets, filters_.taps(), zero_point, weights,
                       weight_stride_, weights + filters_.taps() * weight_stride_, sums, sums_stride, pixels.size(),
                       count});
    const Index first = row * window_.output[1];
    out_.write(frame, sums, sums_stride, {first + pixels.begin, first + pixels.end}, channels);
  }

  const Filters& filters_;
  CodeKernels kernels_;
  View x_;
  Window window_;
  SumsDestination out_;
  Index lanes_;
  Index weight_stride_;
  Index piece_pixels_ = 0;
  Index plane_words_ = 0;
  Index sums_words_ = 0;
};

void plan_depthwise(Planner& planner, const Filters& filters, CodeKernels kernels) {
  const auto step = std::make_shared<const DepthwiseStep>(planner, filters, kernels);
  const Index granule = quad * vector_unit().lanes;
  add_depthwise_step(planner, "int8_depthwise", step->describe(), granule, granule,
                     [step](const Frame& frame, Span rows, Span channels, int worker) {
                       step->convolve(frame, rows, channels, worker);
                     });
}

}  // namespace

Kernel integer_depthwise(const Node& node, const Compilation& compilation) {
  const auto filters = std::make_shared<const Filters>(pack_filters(node, compilation));
  return {[filters, kernels = code_kernels()](Planner& planner) { plan_depthwise(planner, *filters, kernels); }, true,
          1};
}

}  // namespace tercet::cpu

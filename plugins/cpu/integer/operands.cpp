#include <algorithm>
#include <cstring>

#include "plugins/cpu/integer/integer.hpp"
#include "plugins/cpu/layers/padding.hpp"
#include "plugins/cpu/layers/sliding_window.hpp"

namespace tercet::cpu {
namespace {

/// Pads an image line by line, so that it can be a stage of a pipeline.
struct CodePadding {
  View source;
  View target;
  Address fill;
  Index top;
  Index left;

  void operator()(const Frame& frame, Span rows, int /*worker*/) const {
    const Index channels = source.shape[1];
    const Index width = source.shape[3];
    const Index line_size = target.shape[3] * channels;
    const std::uint8_t code = *frame.at<std::uint8_t>(fill);
    for (Index row = rows.begin; row < rows.end; ++row) {
      std::uint8_t* const line = frame.at<std::uint8_t>(target.address) + row * line_size;
      const Index source_line = row % target.shape[2] - top;
      if (source_line < 0 || source_line >= source.shape[2]) {
        std::fill_n(line, line_size, code);
        continue;
      }
      std::uint8_t* const inside = std::fill_n(line, left * channels, code);
      copy_line(frame.at<std::uint8_t>(source.address) + row / target.shape[2] * source.strides[0] +
                    source_line * source.strides[2],
                inside);
      std::fill(inside + width * channels, line + line_size, code);
    }
  }

  void copy_line(const std::uint8_t* from, std::uint8_t* to) const {
    const Index channels = source.shape[1];
    const Index width = source.shape[3];
    const Index channel_stride = source.strides[1];
    const Index pixel_stride = source.strides[3];
    if (source.is_contiguous(1) && pixel_stride == channels) {
      std::memcpy(to, from, width * channels);
    } else if (channels == 3 && pixel_stride == 1) {
      interleave_colours(from, channel_stride, to, width);
    } else {
      for (Index pixel = 0; pixel < width; ++pixel, from += pixel_stride, to += channels) {
        for (Index channel = 0; channel < channels; ++channel) to[channel] = from[channel * channel_stride];
      }
    }
  }
};

}  // namespace

SignedWeights::SignedWeights(const Node& node)
    : source_(node.inputs[1].known()),
      codes_(reinterpret_cast<const std::uint8_t*>(source_.bytes().data())),
      flip_(source_.type() == u8 ? 128 : 0) {
  const Ints given = to_integers(node.inputs[3].known());
  if (std::ranges::count(given, Index{flip_}) == std::ssize(given)) return;
  for (const Index zero : given) zero_points_.push_back(static_cast<std::int32_t>(zero - flip_));
}

SumsDestination::SumsDestination(Planner& planner, const Layout& layout)
    : zero_point_(planner.input(2).address),
      scales_(planner.dense_input(4).address),
      biases_(planner.dense_input(5).address),
      columns_(planner.input(4).size()),
      how_(Requantization::of(planner.attributes())) {
  if (!how_) {
    reals_.emplace(planner, layout, false);
    return;
  }
  const auto matrix = [&](const View& view) { return Matrix{view.address, view.row_stride(layout.order).value()}; };
  if (planner.operands().size() == 7) {
    residual_ = matrix(planner.arranged(planner.input(6).broadcast_to(planner.output_shape()), layout));
  }
  codes_ = matrix(planner.output(layout));
}

CodeOutput SumsDestination::plain_codes(const Frame& frame, Index row, Index column) const {
  if (!how_ || how_->rescales) return {};
  return {frame.at<std::uint8_t>(codes_.address) + row * codes_.stride + column,
          codes_.stride,
          frame.at(scales_) + column,
          frame.at(biases_) + column,
          how_->zero_point,
          static_cast<std::uint8_t>(how_->low),
          static_cast<std::uint8_t>(how_->high)};
}

void SumsDestination::write(const Frame& frame, const std::int32_t* sums, Index sums_stride, Span rows,
                            Span columns) const {
  const SumsBlock block{sums,
                        sums_stride,
                        rows.size(),
                        columns.size(),
                        frame.at(scales_) + columns.begin,
                        frame.at(biases_) + columns.begin};
  if (reals_) {
    scale_sums(block, reals_->at(frame, rows.begin, columns.begin), reals_->stride());
    return reals_->complete(frame, rows.begin, columns.begin, rows.size(), columns.size());
  }
  const auto at = [&](const Matrix& matrix) {
    return frame.at<std::uint8_t>(matrix.address) + rows.begin * matrix.stride + columns.begin;
  };
  requantize(block, *how_, residual_ ? at(*residual_) : nullptr, residual_ ? residual_->stride : 0, at(codes_),
             codes_.stride);
}

RowKernel SumsDestination::describe_rows(Index rows, Index matrix_rows) const {
  constexpr double cycles_per_vector = 3;
  RowKernel kernel = reals_ ? reals_->describe_rows(rows, matrix_rows)
                            : RowKernel{.rows = rows,
                                        .output = codes_.address,
                                        .row_bytes = matrix_rows * columns_,
                                        .dense = codes_.stride == columns_};
  kernel.side_inputs.insert(kernel.side_inputs.end(), {zero_point_.buffer, scales_.buffer, biases_.buffer});
  if (residual_) kernel.side_inputs.push_back(residual_->address.buffer);
  kernel.cycles +=
      cycles_per_vector * static_cast<double>(rows * matrix_rows * ceil_div(columns_, vector_unit().lanes));
  return kernel;
}

void describe_code_lines(RowKernel& kernel, const View& x, const Window& window) {
  kernel.input = x.address;
  if (x.size() == 0 || !AxisWalk(x, {0, 2}).is_rising()) return;
  kernel.reach = [x, window, line = AxisWalk(x, {1, 3}).extent()](Span rows) {
    const auto [first, last] = lines_read(x, window, rows);
    return floats_holding({first + line.begin, last + line.end});
  };
}

View pad_codes(Planner& planner, const View& source, const Ints& begin, const Shape& shape, const View& fill) {
  View target = planner.temporary(u8, shape, channels_last(shape.size()));
  if (source.rank() != 4 || source.size() == 0) {
    plan_padding(planner, source, begin, fill, target);
    return target;
  }
  RowKernel kernel{.rows = shape[0] * shape[2],
                   .output = target.address,
                   .row_bytes = shape[1] * shape[3],
                   .dense = true,
                   .side_inputs = {fill.address.buffer},
                   .run = CodePadding{source, target, fill.address, begin[2], begin[3]},
                   .cycles = static_cast<double>(target.size()) / 32};
  describe_code_lines(
      kernel, source,
      {.kernel = {1}, .strides = {1}, .dilations = {1}, .pads_begin = {begin[2]}, .output = {shape[2]}});
  planner.add_step("pad", std::move(kernel));
  return target;
}

}  // namespace tercet::cpu

#include <algorithm>

#include "core/graph/kernel_operands.hpp"
#include "core/ops/common.hpp"
#include "core/ops/matrix_product.hpp"
#include "core/ops/window_geometry.hpp"

namespace tercet {
namespace {

using Matrix = MatrixView<double>;

enum class Direction : std::uint8_t { forward, transposed };

struct Channels {
  Dim groups;
  /// Of one group.
  Dim in, out;
};

Channels channels_of(const Operands& operands, Direction direction) {
  const PartialShape& weights = operands[1].shape;
  const std::size_t first = is_grouped(operands) ? 1 : 0;
  Channels channels{first == 1 ? weights[0] : 1, weights[first + 1], weights[first]};
  if (direction == Direction::transposed) std::swap(channels.in, channels.out);
  return channels;
}

Outputs convolution_rule(const Op& op, const Operands& operands, Direction direction, bool grouped) {
  require_float(operands[0]);
  require_same_type(operands[0], operands[1]);
  require_rank_between(operands[0], 3, 5);
  require_rank(operands[1], operands[0].rank() + (grouped ? 1 : 0), "the weights");
  const Channels channels = channels_of(operands, direction);
  if (!compatible(operands[0].shape[1], channels.groups * channels.in)) {
    fail("the input {} has {} channels, but the weights {} need {}", to_string(operands[0].shape),
         operands[0].shape[1].value(), to_string(operands[1].shape), (channels.groups * channels.in).value());
  }
  return {{operands[0].type, window_output_shape(op, operands, channels.groups * channels.out)}};
}

/// For each position of a grid of shape `from`, where `tap` lands in one of shape `to`; -1 in the padding.
Ints tap_targets(const Window& window, const Ints& tap, const Shape& from, const Shape& to) {
  Ints targets{0};
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    Ints refined;
    refined.reserve(targets.size() * from[axis]);
    const std::int64_t offset = tap[axis] * window.dilations[axis] - window.pads_begin[axis];
    for (const std::int64_t outer : targets) {
      for (std::int64_t position = 0; position < from[axis]; ++position) {
        const std::int64_t place = position * window.strides[axis] + offset;
        refined.push_back(outer < 0 || place < 0 || place >= to[axis] ? -1 : outer * to[axis] + place);
      }
    }
    targets = std::move(refined);
  }
  return targets;
}

/// Adds one tap of one group: gathers what it reads, and multiplies. `weights` is [out, in].
void add_forward_tap(const Matrix& weights, const Matrix& input, const Ints& sources, std::span<double> output) {
  const std::int64_t positions = std::ssize(sources);
  std::vector<double> gathered(input.rows * positions);
  for (std::int64_t channel = 0; channel < input.rows; ++channel) {
    std::ranges::transform(sources, gathered.begin() + channel * positions,
                           [&](std::int64_t source) { return source < 0 ? 0 : input(channel, source); });
  }
  for (std::int64_t channel = 0; channel < weights.rows; ++channel) {
    add_product_row(weights, channel, Matrix::dense(gathered.data(), input.rows, positions),
                    &output[channel * positions]);
  }
}

/// Adds one tap of one group: multiplies, and scatters the products.
void add_transposed_tap(const Matrix& weights, const Matrix& input, const Ints& targets, std::span<double> output) {
  const std::int64_t positions = std::ssize(output) / weights.rows;
  std::vector<double> products;
  for (std::int64_t channel = 0; channel < weights.rows; ++channel) {
    products.assign(targets.size(), 0);
    add_product_row(weights, channel, input, products.data());
    for (std::size_t i = 0; i < targets.size(); ++i) {
      if (targets[i] >= 0) output[channel * positions + targets[i]] += products[i];
    }
  }
}

void convolve(const Op& op, const KernelCall& call, Direction direction) {
  const KernelOperands operands(call);
  const Window window = resolve_window(op, operands);
  const Channels channels = channels_of(operands, direction);
  const std::int64_t groups = channels.groups.value();
  const std::int64_t in = channels.in.value();
  const std::int64_t out = channels.out.value();
  const std::int64_t taps = element_count(window.kernel);
  const std::int64_t input_area = element_count(window.input);
  const std::int64_t output_size = out * element_count(window.output);
  const std::span<double> output = call.outputs[0].data<double>();
  std::ranges::fill(output, 0);
  if (call.inputs[0].size() == 0) return;

  const bool is_forward = direction == Direction::forward;
  Ints tap(window.kernel.size());
  for (std::int64_t tap_index = 0; tap_index < taps; ++tap_index, next_index(tap, window.kernel)) {
    const Ints places = is_forward ? tap_targets(window, tap, window.output, window.input)
                                   : tap_targets(window, tap, window.input, window.output);
    // A block is one group of one batch item.
    for (std::int64_t block = 0; block < call.inputs[0].shape()[0] * groups; ++block) {
      const double* weights = &call.inputs[1].data<double>()[block % groups * in * out * taps + tap_index];
      const Matrix input = Matrix::dense(&call.inputs[0].data<double>()[block * in * input_area], in, input_area);
      const std::span<double> sums = output.subspan(block * output_size, output_size);
      if (is_forward) {
        add_forward_tap({weights, out, in, in * taps, taps}, input, places, sums);
      } else {
        add_transposed_tap({weights, out, in, taps, out * taps}, input, places, sums);
      }
    }
  }
}

/// `op` is the op being defined, of which only the address is used here.
OpDefinition convolution(const Op* op, std::string_view name, Direction direction, bool grouped) {
  const bool is_forward = direction == Direction::forward;
  OpDefinition definition{
      .name = name,
      .version = "opset1",
      .min_inputs = 2,
      .max_inputs = is_forward ? 2U : 3U,
      .attributes = window_attributes({{"dilations", Ints{}}}),
      .rule = [=](const Operands& operands) { return convolution_rule(*op, operands, direction, grouped); },
      .kernel = floats_as(f64, [=](const KernelCall& call) { convolve(*op, call, direction); }),
      .macs =
          [=](const Operands& operands, const PartialShape& output) {
            const std::span<const Dim> positions = is_forward ? output : operands[0].shape;
            return output[0] * element_count(positions.subspan(2)) * element_count(operands[1].shape);
          },
  };
  if (!is_forward) {
    definition.attributes.push_back({"output_padding", Ints{}});
    definition.shape_inputs = {2};
  }
  return definition;
}

}  // namespace

const Op ops::Convolution(convolution(&ops::Convolution, "Convolution", Direction::forward, false));
const Op ops::GroupConvolution(convolution(&ops::GroupConvolution, "GroupConvolution", Direction::forward, true));
const Op ops::ConvolutionBackpropData(convolution(&ops::ConvolutionBackpropData, "ConvolutionBackpropData",
                                                  Direction::transposed, false));
const Op ops::GroupConvolutionBackpropData(convolution(&ops::GroupConvolutionBackpropData,
                                                       "GroupConvolutionBackpropData", Direction::transposed, true));

}  // namespace tercet

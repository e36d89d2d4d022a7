#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/graph/kernel_operands.hpp"
#include "core/ops/common.hpp"
#include "core/ops/cubic.hpp"
#include "tercet/plugin/resampling.hpp"

namespace tercet {
namespace {

/// One axis that is resampled. Scales and coordinates are floats, as in the engines that models are checked with:
/// their rounding decides which element is the nearest.
struct Stretch {
  std::int64_t axis, input, output;
  float scale;
};

bool is_by_scales(const Operands& operands) { return operands.attributes.text("shape_calculation_mode") == "scales"; }

Ints resampled_axes(const Operands& operands) {
  return normalize_axes(constant_integers(operands[2], "the axes"), operands[0].rank());
}

Dim scaled_size(Dim size, double scale) {
  if (!(scale > 0) || !std::isfinite(scale)) fail("a scale is {}, but must be positive", scale);
  if (!size.known() || scale == 1) return size;
  // The margin lets a scale that was rounded down, such as 1/3, still give the size that it was meant to.
  const double margin = scale == std::floor(scale) ? 0 : std::min(1e-6, scale / 1024);
  const double scaled = std::floor(static_cast<double>(size.value()) * (scale + margin));
  if (scaled > max_elements) fail("a scale of {} is past the limit of 2^40 elements", scale);
  return static_cast<std::int64_t>(scaled);
}

Outputs interpolate_rule(const Operands& operands) {
  require_number(operands[0]);
  const Ints axes = resampled_axes(operands);
  require_rank(operands[1], 1, "the scales or sizes");
  merge_sizes(operands[1].shape[0], std::ssize(axes), "the numbers of scales or sizes and of axes");

  std::vector<Dim> sizes(axes.size());
  if (is_by_scales(operands)) {
    require_float(operands[1], "the scales");
    const Reals scales = operands[1].value ? to_reals(operands[1].value) : Reals{};
    for (std::size_t i = 0; i < scales.size(); ++i) sizes[i] = scaled_size(operands[0].shape[axes[i]], scales[i]);
  } else {
    require_integer(operands[1], "the sizes");
    if (operands[1].shape[0].known()) sizes = operands[1].elements();
  }
  PartialShape shape = operands[0].shape;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    if (shape[axes[i]] == 0 && !compatible(sizes[i], 0)) fail("axis {} is empty, and cannot be stretched", axes[i]);
    shape[axes[i]] = sizes[i];
  }
  return {{operands[0].type, shape}};
}

float source_coordinate(std::string_view mode, const Stretch& stretch, std::int64_t position) {
  const auto x = static_cast<float>(position);
  if (mode == "asymmetric") return x / stretch.scale;
  if (mode == "tf_half_pixel_for_nn") return (x + 0.5F) / stretch.scale;
  if (stretch.output == 1 && mode != "half_pixel") return 0;
  if (mode == "align_corners") {
    return x * static_cast<float>(stretch.input - 1) / static_cast<float>(stretch.output - 1);
  }
  return (x + 0.5F) / stretch.scale - 0.5F;
}

double nearest_source(std::string_view mode, double x, bool shrinks) {
  // A coordinate that float arithmetic put just beside a tie is still a tie.
  constexpr double tie = 0.5 + 1e-6;
  if (mode == "round_prefer_floor") return std::ceil(x - tie);
  if (mode == "round_prefer_ceil") return std::floor(x + tie);
  return mode == "ceil" || (mode == "simple" && shrinks) ? std::ceil(x) : std::floor(x);
}

/// How one mode weighs the input around a coordinate.
struct Filter {
  bool is_cubic = false;
  /// Distances are multiplied by this; below 1 the filter is wider, which removes aliasing.
  double sharpness = 1;
  /// Taps outside the input count for nothing; otherwise they read the edge.
  bool excludes_outside = false;
};

ResampledAxis resample_nearest(const Attributes& attributes, const Stretch& stretch) {
  const std::string& transformation = attributes.text("coordinate_transformation_mode");
  const std::string& rounding = attributes.text("nearest_mode");
  ResampledAxis result{stretch.axis, 1, Ints(stretch.output), std::vector<float>(stretch.output, 1)};
  for (std::int64_t position = 0; position < stretch.output; ++position) {
    const double source =
        nearest_source(rounding, source_coordinate(transformation, stretch, position), stretch.scale < 1);
    result.sources[position] = std::clamp<std::int64_t>(std::llround(source), 0, stretch.input - 1);
  }
  return result;
}

ResampledAxis resample_filtered(std::string_view transformation, const Stretch& stretch, const Filter& filter,
                                double cube_coeff) {
  const double reach = (filter.is_cubic ? 2 : 1) / filter.sharpness;
  const auto half = static_cast<std::int64_t>(std::ceil(reach));
  ResampledAxis result{.axis = stretch.axis, .taps = 2 * half};
  Reals weights(result.taps);
  for (std::int64_t position = 0; position < stretch.output; ++position) {
    const double x = source_coordinate(transformation, stretch, position);
    const std::int64_t first = static_cast<std::int64_t>(std::floor(x)) - half + 1;
    for (std::int64_t tap = 0; tap < result.taps; ++tap) {
      const std::int64_t source = std::clamp<std::int64_t>(first + tap, 0, stretch.input - 1);
      const double distance = std::abs(x - static_cast<double>(first + tap)) * filter.sharpness;
      weights[tap] = filter.is_cubic ? cubic_weight(distance, cube_coeff) : std::max(1 - distance, 0.0);
      if (filter.excludes_outside && source != first + tap) weights[tap] = 0;
      result.sources.push_back(source);
    }
    const double sum = std::accumulate(weights.begin(), weights.end(), 0.0);
    for (const double weight : weights) result.weights.push_back(sum == 0 ? 0 : static_cast<float>(weight / sum));
  }
  return result;
}

/// `shrinks` is whether any axis of the Interpolate does.
ResampledAxis resample(const Attributes& attributes, Stretch stretch, bool shrinks) {
  const std::string& mode = attributes.text("mode");
  if (mode == "nearest") return resample_nearest(attributes, stretch);
  std::string_view transformation = attributes.text("coordinate_transformation_mode");
  Filter filter{.is_cubic = mode == "cubic" || mode == "bicubic_pillow"};
  if (mode.ends_with("pillow")) {
    transformation = "half_pixel";
    stretch.scale = static_cast<float>(stretch.output) / static_cast<float>(stretch.input);
    filter = {filter.is_cubic, std::min<double>(stretch.scale, 1), true};
  } else if (mode == "linear") {
    filter = {false, shrinks && attributes.flag("antialias") ? stretch.scale : 1.0, true};
  }
  return resample_filtered(transformation, stretch, filter, attributes.real("cube_coeff"));
}

Tensor resample_axis(const Tensor& input, const ResampledAxis& axis) {
  Shape shape = input.shape();
  const std::int64_t size = std::exchange(shape[axis.axis], std::ssize(axis.sources) / axis.taps);
  const std::int64_t inner = element_count(std::span(shape).subspan(axis.axis + 1));
  Tensor output = Tensor::zeros(input.type(), shape);
  const std::int64_t line = inner * static_cast<std::int64_t>(size_of(input.type()));
  for (std::int64_t row = 0; row < static_cast<std::int64_t>(output.size()) / inner; ++row) {
    const std::int64_t first_tap = row % shape[axis.axis] * axis.taps;
    for (std::int64_t tap = first_tap; tap < first_tap + axis.taps; ++tap) {
      const std::int64_t source = row / shape[axis.axis] * size + axis.sources[tap];
      if (axis.taps == 1) {
        std::copy_n(&input.bytes()[source * line], line, &output.bytes()[row * line]);
      } else {
        const double* terms = &input.data<double>()[source * inner];
        double* sums = &output.data<double>()[row * inner];
        for (std::int64_t i = 0; i < inner; ++i) sums[i] += axis.weights[tap] * terms[i];
      }
    }
  }
  return output;
}

void interpolate(const KernelCall& call) {
  std::vector<ResampledAxis> axes = resolve_resampling(KernelOperands(call));
  // Shrinking first keeps every step within the size of the input or of the output.
  std::ranges::stable_partition(axes, [&](const ResampledAxis& axis) {
    return call.outputs[0].shape()[axis.axis] < call.inputs[0].shape()[axis.axis];
  });
  const ElementType type = call.outputs[0].type();
  const bool mixes = call.attributes.text("mode") != "nearest";
  Tensor result = call.inputs[0].converted(mixes ? f64 : type);
  for (const ResampledAxis& axis : axes) result = resample_axis(result, axis);
  if (mixes && is_integer(type)) {
    for (double& element : result.data<double>()) element = std::nearbyint(element);
  }
  store(result, call.outputs[0]);
}

}  // namespace

std::vector<ResampledAxis> resolve_resampling(const Operands& operands) {
  const Shape input = to_shape(operands[0].shape);
  const Shape output = to_shape(interpolate_rule(operands)[0].shape);
  if (element_count(output) == 0) return {};
  const Reals given = to_reals(operands[1].value);
  std::vector<Stretch> stretches;
  for (const std::int64_t axis : resampled_axes(operands)) {
    const float divisor = is_by_scales(operands) ? 1 : static_cast<float>(input[axis]);
    stretches.push_back({axis, input[axis], output[axis], static_cast<float>(given[stretches.size()]) / divisor});
  }
  std::erase_if(stretches,
                [](const Stretch& stretch) { return stretch.scale == 1 && stretch.input == stretch.output; });
  std::ranges::sort(stretches, {}, &Stretch::axis);

  const bool shrinks = std::ranges::any_of(stretches, [](const Stretch& stretch) { return stretch.scale < 1; });
  std::vector<ResampledAxis> axes;
  axes.reserve(stretches.size());
  for (const Stretch& stretch : stretches) axes.push_back(resample(operands.attributes, stretch, shrinks));
  return axes;
}

const Op ops::Interpolate({
    .name = "Interpolate",
    .version = "opset11",
    .min_inputs = 3,
    .max_inputs = 3,
    .attributes = {{.name = "mode",
                    .initial = "nearest",
                    .choices = {"nearest", "linear", "linear_onnx", "cubic", "bilinear_pillow", "bicubic_pillow"}},
                   {.name = "shape_calculation_mode", .initial = "sizes", .choices = {"sizes", "scales"}},
                   {.name = "coordinate_transformation_mode",
                    .initial = "half_pixel",
                    .choices = {"half_pixel", "pytorch_half_pixel", "asymmetric", "tf_half_pixel_for_nn",
                                "align_corners"}},
                   {.name = "nearest_mode",
                    .initial = "round_prefer_floor",
                    .choices = {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "simple"}},
                   {"antialias", false},
                   {"cube_coeff", -0.75}},
    .shape_inputs = {1, 2},
    .rule = interpolate_rule,
    .kernel = interpolate,
});

}  // namespace tercet

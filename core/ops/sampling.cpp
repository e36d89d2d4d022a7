// Ops that read a picture at coordinates that are data.
#include <algorithm>

#include "core/ops/common.hpp"
#include "tercet/plugin/sample_points.hpp"

namespace tercet {
namespace {

using Taps = SampleTaps;

double sample(const double* plane, std::int64_t width, const Taps& rows, const Taps& columns) {
  double sum = 0;
  for (int row = 0; row < rows.count; ++row) {
    for (int column = 0; column < columns.count; ++column) {
      sum += rows.weights[row] * columns.weights[column] * plane[rows.sources[row] * width + columns.sources[column]];
    }
  }
  return sum;
}

void require_picture(const TensorInfo& input) {
  require_float(input);
  require_rank(input, 4);
  if (input.shape[2] == 0 || input.shape[3] == 0) fail("the input {} has no pixels", to_string(input.shape));
}

Outputs grid_sample_rule(const Operands& operands) {
  require_picture(operands[0]);
  require_float(operands[1], "the grid");
  require_rank(operands[1], 4, "the grid");
  const PartialShape& grid = operands[1].shape;
  if (!compatible(grid[3], 2)) fail("a point of the grid has {} coordinates, not 2", grid[3].value());
  const Dim batch = merge_sizes(operands[0].shape[0], grid[0], "the batches of the input and the grid");
  return {{operands[0].type, {batch, operands[0].shape[1], grid[1], grid[2]}}};
}

void grid_sample(const KernelCall& call) {
  const Shape& shape = call.inputs[0].shape();
  const std::int64_t points = call.inputs[1].shape()[1] * call.inputs[1].shape()[2];
  const GridAxis vertical(call.attributes, shape[2]);
  const GridAxis horizontal(call.attributes, shape[3]);
  const double* input = call.inputs[0].data<double>().data();
  const double* grid = call.inputs[1].data<double>().data();
  const std::span<double> output = call.outputs[0].data<double>();
  for (std::int64_t image = 0; image < shape[0]; ++image) {
    for (std::int64_t point = 0; point < points; ++point, grid += 2) {
      const Taps columns = horizontal.taps_at(grid[0]);
      const Taps rows = vertical.taps_at(grid[1]);
      for (std::int64_t plane = image * shape[1]; plane < (image + 1) * shape[1]; ++plane) {
        output[plane * points + point] = sample(input + plane * shape[2] * shape[3], shape[3], rows, columns);
      }
    }
  }
}

Outputs roi_align_rule(const Operands& operands) {
  require_picture(operands[0]);
  require_float(operands[1], "the boxes");
  require_rank(operands[1], 2, "the boxes");
  require_integer(operands[2], "the batch indices");
  require_rank(operands[2], 1, "the batch indices");
  if (!compatible(operands[1].shape[1], 4)) fail("a box has {} coordinates, not 4", operands[1].shape[1].value());
  const Attributes& attributes = operands.attributes;
  const std::int64_t height = attributes.integer("pooled_h");
  const std::int64_t width = attributes.integer("pooled_w");
  if (height < 1 || width < 1 || !(attributes.real("spatial_scale") > 0)) {
    fail("pooled_h, pooled_w and spatial_scale must be positive");
  }
  if (const std::int64_t ratio = attributes.integer("sampling_ratio"); ratio < 0 || ratio > max_samples_per_bin) {
    fail("sampling_ratio is {}, but must be from 0 to {}", ratio, max_samples_per_bin);
  }
  const Dim count = merge_sizes(operands[1].shape[0], operands[2].shape[0], "the numbers of boxes and of indices");
  return {{operands[0].type, {count, operands[0].shape[1], height, width}}};
}

/// As in OpenVINO, the largest sample counts as no less than 0.
double pool_bin(const double* plane, std::int64_t width, const std::vector<Taps>& rows,
                const std::vector<Taps>& columns, bool takes_largest) {
  double result = 0;
  for (const Taps& row : rows) {
    for (const Taps& column : columns) {
      const double value = sample(plane, width, row, column);
      result =
          takes_largest ? std::max(result, value) : result + value / static_cast<double>(rows.size() * columns.size());
    }
  }
  return result;
}

void roi_align(const KernelCall& call) {
  const Shape& shape = call.inputs[0].shape();
  const bool takes_largest = call.attributes.text("mode") == "max";
  const double* box = call.inputs[1].data<double>().data();
  double* output = call.outputs[0].data<double>().data();
  for (const std::int64_t image : to_integers(call.inputs[2])) {
    if (image < 0 || image >= shape[0]) fail("batch index {} is out of range for a batch of {}", image, shape[0]);
    const auto columns = bin_samples(call.attributes, box[0], box[2], call.outputs[0].shape()[3], shape[3]);
    const auto rows = bin_samples(call.attributes, box[1], box[3], call.outputs[0].shape()[2], shape[2]);
    box += 4;
    for (std::int64_t channel = 0; channel < shape[1]; ++channel) {
      const double* plane = &call.inputs[0].data<double>()[(image * shape[1] + channel) * shape[2] * shape[3]];
      for (const std::vector<Taps>& row : rows) {
        for (const std::vector<Taps>& column : columns)
          *output++ = pool_bin(plane, shape[3], row, column, takes_largest);
      }
    }
  }
}

}  // namespace

const Op ops::GridSample({
    .name = "GridSample",
    .version = "opset9",
    .min_inputs = 2,
    .max_inputs = 2,
    .attributes = {{"align_corners", false},
                   {.name = "mode", .initial = "bilinear", .choices = {"bilinear", "bicubic", "nearest"}},
                   {.name = "padding_mode", .initial = "zeros", .choices = {"zeros", "border", "reflection"}}},
    .rule = grid_sample_rule,
    .kernel = floats_as(f64, grid_sample),
});

const Op ops::ROIAlign({
    .name = "ROIAlign",
    .version = "opset9",
    .min_inputs = 3,
    .max_inputs = 3,
    .attributes = {{.name = "pooled_h", .initial = 0, .required = true},
                   {.name = "pooled_w", .initial = 0, .required = true},
                   {"sampling_ratio", 0},
                   {"spatial_scale", 1.0},
                   {.name = "mode", .initial = "avg", .choices = {"avg", "max"}},
                   {.name = "aligned_mode",
                    .initial = "asymmetric",
                    .choices = {"asymmetric", "half_pixel_for_nn", "half_pixel"}}},
    .rule = roi_align_rule,
    .kernel = floats_as(f64, roi_align),
});

}  // namespace tercet

// Ops that read a picture at coordinates that are data.
#include <algorithm>
#include <array>
#include <cmath>

#include "core/ops/common.hpp"
#include "core/ops/cubic.hpp"

namespace tercet {
namespace {

/// The elements along one axis that make up one sample. A sample outside the picture may have none.
struct Taps {
  int count = 0;
  std::array<std::int64_t, 4> sources{};
  std::array<double, 4> weights{};

  void add(double source, double weight) {
    sources[count] = static_cast<std::int64_t>(source);
    weights[count++] = weight;
  }
};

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

/// One axis of a GridSample's input.
class GridAxis {
 public:
  GridAxis(const Attributes& attributes, std::int64_t size)
      : mode_(attributes.text("mode")),
        padding_(attributes.text("padding_mode")),
        last_(static_cast<double>(size - 1)),
        margin_(attributes.flag("align_corners") ? 0 : 0.5) {}

  /// -1 and 1 are the ends of the axis.
  Taps taps_at(double coordinate) const {
    double x = (coordinate + 1) / 2 * (last_ + 2 * margin_) - margin_;
    if (mode_ != "bicubic") x = padded(x);
    Taps taps;
    const auto add = [&](double place, double weight) {
      const double source = padded(place);
      if (source >= 0 && source <= last_) taps.add(source, weight);
    };
    const double below = std::floor(x);
    if (mode_ == "nearest") {
      add(std::nearbyint(x), 1);
    } else if (mode_ == "bilinear") {
      add(below, 1 - (x - below));
      add(below + 1, x - below);
    } else {
      for (int tap = -1; tap <= 2; ++tap) add(below + tap, cubic_weight(std::abs(below + tap - x), -0.75));
    }
    return taps;
  }

 private:
  double padded(double x) const {
    if (padding_ == "zeros") return x;
    const double length = last_ + 2 * margin_;
    if (padding_ == "reflection" && length > 0) x = std::abs(std::remainder(x + margin_, 2 * length)) - margin_;
    return std::clamp(x, 0.0, last_);
  }

  std::string_view mode_, padding_;
  double last_;
  /// How far the ends of the axis lie outside the centres of its first and last elements.
  double margin_;
};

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

constexpr std::int64_t max_samples_per_bin = 16'384;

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

/// The samples of each bin along one axis of a box.
std::vector<std::vector<Taps>> bin_samples(const Attributes& attributes, double start, double end, std::int64_t bins,
                                           std::int64_t size) {
  const std::string& mode = attributes.text("aligned_mode");
  const auto scale = static_cast<float>(attributes.real("spatial_scale"));
  const auto place = [&](double x) {
    return static_cast<float>(mode == "half_pixel" ? x + 0.5 : x) * scale - (mode == "asymmetric" ? 0 : 0.5F);
  };
  const float length = place(end) - place(start);
  const double bin = (mode == "asymmetric" ? std::max(length, 1.0F) : length) / static_cast<float>(bins);
  const auto ratio = static_cast<double>(attributes.integer("sampling_ratio"));
  const double count = ratio > 0 ? ratio : std::ceil(bin);
  if (!(count <= max_samples_per_bin)) {
    fail("a box from {} to {} is past the limit of {} samples along a bin", start, end, max_samples_per_bin);
  }

  const auto last = static_cast<double>(size - 1);
  std::vector<std::vector<Taps>> samples(bins);
  for (std::int64_t index = 0; index < bins; ++index) {
    for (int step = 0; step < count; ++step) {
      Taps& taps = samples[index].emplace_back();
      const double x = place(start) + (static_cast<double>(index) + (step + 0.5) / count) * bin;
      if (std::isnan(x) || x < -1 || x > last + 1) continue;
      const double inside = std::clamp(x, 0.0, last);
      const double below = std::floor(inside);
      taps.add(below, 1 - (inside - below));
      taps.add(std::min(below + 1, last), inside - below);
    }
  }
  return samples;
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

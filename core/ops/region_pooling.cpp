#include <algorithm>
#include <cmath>

#include "core/ops/common.hpp"
#include "tercet/plugin/regions.hpp"

namespace tercet {
namespace {

constexpr std::int64_t region_length = 5;

/// `position` is a whole number. NaN gives 0.
std::int64_t pixel_within(float position, std::int64_t size) {
  return position > 0 ? static_cast<std::int64_t>(std::min<double>(position, size)) : 0;
}

Outputs pooled_regions(const Operands& operands, Dim channels, const Ints& size) {
  require_float(operands[0]);
  require_float(operands[1], "the regions");
  require_rank(operands[1], 2, "the regions");
  merge_sizes(operands[1].shape[1], region_length, "the lengths of a region given and needed");
  if (size.size() != 2 || std::ranges::min(size) < 1) fail("{} is no height and width of a result", to_string(size));
  if (!(operands.attributes.real("spatial_scale") > 0)) fail("spatial_scale must be positive");
  return {{operands[0].type, {operands[1].shape[0], channels, size[0], size[1]}}};
}

Outputs roi_pooling_rule(const Operands& operands) {
  require_rank(operands[0], 4);
  return pooled_regions(operands, operands[0].shape[1], operands.attributes.integers("output_size"));
}

Outputs position_sensitive_rule(const Operands& operands) {
  require_rank(operands[0], 4);
  const std::int64_t side = operands.attributes.integer("group_size");
  const Dim channels = operands.attributes.integer("output_dim");
  merge_sizes(operands[0].shape[1], channels * side * side, "the numbers of channels given and needed");
  return pooled_regions(operands, channels, {side, side});
}

std::vector<PixelRange> averaging_bins(float low, float high, float scale, std::int64_t count, std::int64_t size) {
  const float start = std::round(low) * scale;
  const float step = std::max((std::round(high) + 1) * scale - start, 0.1F) / count;
  std::vector<PixelRange> bins(count);
  for (std::int64_t bin = 0; bin < count; ++bin) {
    const float before = step * bin;
    const float through = step * (bin + 1);
    bins[bin] = {pixel_within(std::floor(start + before), size), pixel_within(std::ceil(start + through), size)};
  }
  return bins;
}

float pool_bin(const float* plane, std::int64_t width, PixelRange rows, PixelRange columns, bool averages) {
  if (rows.begin >= rows.end || columns.begin >= columns.end) return 0;
  float result = averages ? 0 : -INFINITY;
  for (std::int64_t row = rows.begin; row < rows.end; ++row) {
    for (const float pixel : std::span(plane + row * width + columns.begin, columns.end - columns.begin)) {
      result = averages ? result + pixel : std::max(result, pixel);
    }
  }
  return averages ? result / ((rows.end - rows.begin) * (columns.end - columns.begin)) : result;
}

/// Where `by_position`, each bin is the average of a channel of its own.
void pool_regions(const KernelCall& call, bool by_position) {
  const Shape& shape = call.inputs[0].shape();
  const Shape& pooled = call.outputs[0].shape();
  const auto scale = static_cast<float>(call.attributes.real("spatial_scale"));
  const auto bins_of = by_position ? averaging_bins : pooling_bins;
  const float* region = call.inputs[1].data<float>().data();
  float* output = call.outputs[0].data<float>().data();
  for (const std::int64_t image : region_images(call.inputs[1].data<float>(), shape[0])) {
    const std::vector<PixelRange> columns = bins_of(region[1], region[3], scale, pooled[3], shape[3]);
    const std::vector<PixelRange> rows = bins_of(region[2], region[4], scale, pooled[2], shape[2]);
    region += region_length;
    const std::int64_t bins = pooled[2] * pooled[3];
    if (image < 0) {
      output = std::fill_n(output, pooled[1] * bins, 0.0F);
      continue;
    }
    for (std::int64_t place = 0; place < pooled[1] * bins; ++place) {
      const std::int64_t plane = image * shape[1] + (by_position ? place : place / bins);
      *output++ = pool_bin(call.inputs[0].data<float>().data() + plane * shape[2] * shape[3], shape[3],
                           rows[place % bins / pooled[3]], columns[place % pooled[3]], by_position);
    }
  }
}

}  // namespace

Ints region_images(std::span<const float> regions, std::int64_t batch) {
  Ints images;
  for (; !regions.empty(); regions = regions.subspan(region_length)) {
    const bool is_blank = std::ranges::count(regions.first(region_length), 0.0F) == region_length;
    const float image = is_blank && !images.empty() && images.back() == -1 ? -1 : regions[0];
    if (std::isnan(image) || image < -1 || image >= batch) {
      fail("batch index {} is out of range for a batch of {}", image, batch);
    }
    images.push_back(static_cast<std::int64_t>(image));
  }
  return images;
}

std::vector<PixelRange> pooling_bins(float low, float high, float scale, std::int64_t count, std::int64_t size) {
  const float start = std::round(low * scale);
  const float step = std::max(std::round(high * scale) - start + 1, 1.0F) / count;
  std::vector<PixelRange> bins(count);
  for (std::int64_t bin = 0; bin < count; ++bin) {
    bins[bin] = {pixel_within(start + std::floor(step * bin), size),
                 pixel_within(start + std::ceil(step * (bin + 1)), size)};
  }
  return bins;
}

const Op ops::ROIPooling({
    .name = "ROIPooling",
    .version = "opset2",
    .min_inputs = 2,
    .max_inputs = 2,
    .attributes = {{.name = "output_size", .initial = Ints{}, .required = true},
                   {.name = "spatial_scale", .initial = 1.0, .required = true},
                   {.name = "method", .initial = "max", .choices = {"max"}}},
    .rule = roi_pooling_rule,
    .kernel = floats_as(f32, [](const KernelCall& call) { pool_regions(call, false); }),
});

const Op ops::PSROIPooling({
    .name = "PSROIPooling",
    .version = "opset1",
    .min_inputs = 2,
    .max_inputs = 2,
    .attributes = {{.name = "output_dim", .initial = 0, .required = true},
                   {"group_size", 1},
                   {.name = "spatial_scale", .initial = 1.0, .required = true},
                   {.name = "mode", .initial = "average", .choices = {"average"}},
                   {"spatial_bins_x", 1},
                   {"spatial_bins_y", 1}},
    .rule = position_sensitive_rule,
    .kernel = floats_as(f32, [](const KernelCall& call) { pool_regions(call, true); }),
});

}  // namespace tercet

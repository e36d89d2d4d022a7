// The ops of detectors whose reads depend on their data.
#include "plugins/cpu/layers/host_tensors.hpp"
#include "plugins/cpu/layers/kernels.hpp"
#include "plugins/cpu/layers/sliding_window.hpp"
#include "tercet/plugin/detection_output.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/ops.hpp"
#include "tercet/plugin/regions.hpp"
#include "tercet/plugin/sample_points.hpp"

namespace tercet::cpu {
namespace {

/// What finding a sample's taps costs, in elements copied.
constexpr Index sample_cost = 100;

/// Writes, or adds, `scale` times one sample of all channels of an image of `x`, which lies channels last.
void take_sample(const View& x, const float* image, const SampleTaps& rows, const SampleTaps& columns, float scale,
                 float* out, bool accumulate) {
  std::array<Index, 16> offsets;
  std::array<float, 16> weights;
  Index count = 0;
  for (int row = 0; row < rows.count; ++row) {
    for (int column = 0; column < columns.count; ++column, ++count) {
      offsets[count] = rows.sources[row] * x.strides[2] + columns.sources[column] * x.strides[3];
      weights[count] = static_cast<float>(rows.weights[row] * columns.weights[column]);
    }
  }
  combine_taps({Combine::weighted_sum, image, 0, offsets.data(), count, out, 0, 1, x.shape[1], scale, weights.data(),
                nullptr, accumulate});
}

void plan_grid_sample(Planner& planner) {
  const View x = channels_last_input(planner);
  const View grid = planner.dense_input(1);
  const GridAxis vertical(planner.attributes(), x.shape[2]);
  const GridAxis horizontal(planner.attributes(), x.shape[3]);
  planner.add_step(
      "grid_sample", [=, out = planner.output(Layout::dense(channels_last(4))).address](const Frame& frame) {
        const Index points = grid.shape[1] * grid.shape[2];
        frame.workers.for_ranges(x.shape[0] * points, sample_cost + x.shape[1], [&](Index begin, Index end, int) {
          for (Index point = begin; point < end; ++point) {
            const float* const place = frame.at(grid.address) + 2 * point;
            take_sample(x, frame.at(x.address) + point / points * x.strides[0], vertical.taps_at(place[1]),
                        horizontal.taps_at(place[0]), 1, frame.at(out) + point * x.shape[1], false);
          }
        });
      });
}

void average_bin(const View& x, const float* image, const std::vector<SampleTaps>& rows,
                 const std::vector<SampleTaps>& columns, float* out) {
  std::fill_n(out, x.shape[1], 0.F);
  for (const SampleTaps& row : rows) {
    for (const SampleTaps& column : columns) {
      take_sample(x, image, row, column, 1.F / static_cast<float>(rows.size() * columns.size()), out, true);
    }
  }
}

void plan_roi_align(Planner& planner) {
  const View x = channels_last_input(planner);
  const Address boxes = planner.dense_input(1).address;
  const View images = planner.dense_input(2);
  const View out = planner.output(Layout::dense(channels_last(4)));
  planner.add_step("roi_align", [=, &attributes = planner.attributes()](const Frame& frame) {
    frame.workers.for_each(out.shape[0], [&](Index index, int) {
      const Index image = images.type == i64 ? frame.at<std::int64_t>(images.address)[index]
                                             : frame.at<std::int32_t>(images.address)[index];
      if (image < 0 || image >= x.shape[0]) fail("batch index {} is out of range for a batch of {}", image, x.shape[0]);
      const float* const box = frame.at(boxes) + 4 * index;
      const auto column_bins = bin_samples(attributes, box[0], box[2], out.shape[3], x.shape[3]);
      float* bin = frame.at(out.address) + index * out.shape[1] * out.shape[2] * out.shape[3];
      for (const auto& rows : bin_samples(attributes, box[1], box[3], out.shape[2], x.shape[2])) {
        for (const auto& columns : column_bins) {
          average_bin(x, frame.at(x.address) + image * x.strides[0], rows, columns, bin);
          bin += x.shape[1];
        }
      }
    });
  });
}

/// `offsets` has room for all pixels of an image.
void largest_in_bin(const View& x, const float* image, PixelRange rows, PixelRange columns, Index* offsets,
                    float* out) {
  Index count = 0;
  for (Index row = rows.begin; row < rows.end; ++row) {
    for (Index column = columns.begin; column < columns.end; ++column) {
      offsets[count++] = row * x.strides[2] + column * x.strides[3];
    }
  }
  if (count == 0) {
    std::fill_n(out, x.shape[1], 0.F);
  } else {
    combine_taps({Combine::maximum, image, 0, offsets, count, out, 0, 1, x.shape[1]});
  }
}

void plan_roi_pooling(Planner& planner) {
  const View x = channels_last_input(planner);
  const Address regions = planner.dense_input(1).address;
  const View out = planner.output(Layout::dense(channels_last(4)));
  const auto scale = static_cast<float>(planner.attributes().real("spatial_scale"));
  planner.add_step("roi_pooling", [=](const Frame& frame) {
    const Ints images = region_images({frame.at(regions), static_cast<std::size_t>(5 * out.shape[0])}, x.shape[0]);
    const Index length = out.shape[1] * out.shape[2] * out.shape[3];
    frame.workers.for_ranges(out.shape[0], length, [&](Index begin, Index end, int) {
      std::vector<Index> offsets(x.shape[2] * x.shape[3]);
      for (Index index = begin; index < end; ++index) {
        const float* const region = frame.at(regions) + 5 * index;
        const float* const image = frame.at(x.address) + std::max<Index>(images[index], 0) * x.strides[0];
        const auto column_bins =
            pooling_bins(region[1], region[3], scale, out.shape[3], images[index] < 0 ? 0 : x.shape[3]);
        float* bin = frame.at(out.address) + index * length;
        for (const PixelRange rows : pooling_bins(region[2], region[4], scale, out.shape[2], x.shape[2])) {
          for (const PixelRange columns : column_bins) {
            largest_in_bin(x, image, rows, columns, offsets.data(), bin);
            bin += x.shape[1];
          }
        }
      }
    });
  });
}

void plan_detection_output(Planner& planner) {
  planner.add_step("detection_output",
                   [tensors = HostTensors(planner), &attributes = planner.attributes()](const Frame& frame) {
                     std::vector<Tensor> outputs = tensors.outputs(frame);
                     write_detections({attributes, tensors.inputs(frame), outputs},
                                      [&](Index count, const std::function<void(Index)>& task) {
                                        frame.workers.for_each(count, [&](Index index, int) { task(index); });
                                      });
                   });
}

}  // namespace

std::optional<Kernel> select_detection(const Node& node, const Compilation& /*compilation*/) {
  const auto is_f32 = [](Value input) { return input.type() == f32; };
  if (node.is(ops::ROIAlign) && node.attributes.text("mode") == "avg" && is_f32(node.inputs[0]) &&
      is_f32(node.inputs[1]) && (node.inputs[2].type() == i32 || node.inputs[2].type() == i64)) {
    return Kernel{plan_roi_align};
  }
  if (!std::ranges::all_of(node.inputs, is_f32)) return std::nullopt;
  if (node.is(ops::ROIPooling)) return Kernel{plan_roi_pooling};
  if (node.is(ops::GridSample)) return Kernel{plan_grid_sample};
  if (node.is(ops::DetectionOutput)) return Kernel{plan_detection_output};
  return std::nullopt;
}

}  // namespace tercet::cpu

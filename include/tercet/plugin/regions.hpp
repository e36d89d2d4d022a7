#pragma once

#include "tercet/plugin/op.hpp"

// The ops of two-stage detectors, such as Faster R-CNN. A region is a row of image, left, top, right and bottom.
namespace tercet {

namespace ops {
/// (scores [N, 2A, H, W], offsets [N, 4A, H, W], height, width and scale of the image) -> regions, their scores.
/// Each image has post_nms_topn rows. Unused ones are zero, but for an image of -1 in the first.
extern const Op Proposal;
/// (x, regions); output_size, spatial_scale, method: "max". Proposal's unused rows give zeros.
extern const Op ROIPooling;
/// (x, regions); output_dim, group_size, spatial_scale, mode: "average". Likewise.
extern const Op PSROIPooling;
}  // namespace ops

/// The image of each region, or -1 for Proposal's unused rows. Throws if one is not in the batch.
Ints region_images(std::span<const float> regions, std::int64_t batch);

struct PixelRange {
  std::int64_t begin, end;
};

/// ROIPooling's `count` bins between two sides of a region, on an axis of `size` pixels. A bin may be empty.
std::vector<PixelRange> pooling_bins(float low, float high, float scale, std::int64_t count, std::int64_t size);

}  // namespace tercet

#pragma once

#include "tercet/plugin/layer_builder.hpp"

// Detectors' layers that several formats have. Regions are rows of image, left, top, right and bottom.
namespace tercet {

/// Gives regions, and their scores as a column. `image_info` has a row for each image, of which the first serves all.
std::vector<Value> propose_regions(const LayerBuilder& build, Value scores, Value offsets, Value image_info,
                                   const Attributes& attributes);
Value pool_regions(const LayerBuilder& build, Value x, Value regions, const Ints& size, double scale);
Value pool_regions_by_position(const LayerBuilder& build, Value x, Value regions, std::int64_t channels,
                               std::int64_t side, double scale);

/// The column and the row of each cell, as f32 along the last axis. It broadcasts against `x`, whose rows and columns
/// are `row_axis` and the next.
Value grid_places(const LayerBuilder& build, Value x, std::int64_t row_axis);

}  // namespace tercet

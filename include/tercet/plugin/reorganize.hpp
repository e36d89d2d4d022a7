#pragma once

#include "tercet/plugin/layer_builder.hpp"

namespace tercet {

/// YOLO v2's reordering: the input's memory is read as if the channels had already moved into the picture.
Value reorganize(const LayerBuilder& build, Value x, std::int64_t stride);

}  // namespace tercet

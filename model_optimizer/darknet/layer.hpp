#pragma once

#include "model_optimizer/common/along_axes.hpp"
#include "model_optimizer/common/elementwise.hpp"
#include "model_optimizer/common/image_layers.hpp"
#include "model_optimizer/common/settings.hpp"
#include "model_optimizer/darknet/weights.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet::darknet {

/// What a section's translation sees.
struct Layer {
  const LayerBuilder& build;
  const Settings& settings;
  /// The layer before it, then those that `from` names. For a route, those that `layers` names. For a head, the
  /// layer before it and the network's input.
  const std::vector<Value>& inputs;
  Weights& weights;

  /// An input with 4 axes: a connected layer's result is one pixel.
  Value picture(std::size_t index = 0) const;
  /// Applies the section's activation.
  Value activate(Value x, const char* fallback) const;
};

using Translate = Value (*)(const Layer& layer);

/// Null if there is no such section.
Translate find_section(std::string_view type);

/// Each gives a row for each cell and anchor: centre x, centre y, width, height, objectness, and each class's score.
Value yolo(const Layer& layer);
Value gaussian_yolo(const Layer& layer);
Value region(const Layer& layer);
/// YOLO v1's head, which gives Darknet's own list.
Value detection(const Layer& layer);

}  // namespace tercet::darknet

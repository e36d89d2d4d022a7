#pragma once

#include "model_optimizer/onnx/layer.hpp"

namespace tercet::onnx {

/// The attributes that convolutions and pools share, with one entry for each spatial axis.
struct WindowGeometry {
  /// Throws unless there are 1 to 3 spatial axes, and the layer's lists fit them.
  WindowGeometry(const Layer& layer, std::int64_t spatial_rank);

  Ints strides, dilations, pads_begin, pads_end;
  /// As the IR spells it: "explicit", "same_upper" or "same_lower".
  std::string auto_pad;

  bool is_explicit() const { return auto_pad == "explicit"; }
  /// All but the dilations, which AvgPool lacks.
  Attributes undilated_attributes() const;
  Attributes attributes() const;
};

/// An attribute's `count` numbers, none of them below `least`, which is also what they are if it is absent.
Ints window_list(const Layer& layer, std::string_view name, std::int64_t count, std::int64_t least);

/// Pads the axes after batch and channels with one number. A negative pad crops.
Value pad_spatially(const LayerBuilder& build, Value x, Value begin, Value end, double value);

}  // namespace tercet::onnx

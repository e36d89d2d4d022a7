#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tercet/model.hpp"

namespace tercet {

enum class Layout : std::uint8_t { nchw, nhwc };

/// An `nv12` frame of height H and width W has the shape [N, H * 3 / 2, W, 1], and BT.601's video range.
enum class Color : std::uint8_t { rgb, bgr, gray, nv12 };

enum class Resize : std::uint8_t {
  none,
  stretch,
  letterbox  ///< Keeps the proportions, and pads both sides evenly; an odd pixel goes last.
};

/// The frames that an application has, and how they become a model's input. What is not set stays as the model has it.
struct Preprocessing {
  /// Empty takes the only input, or else the only one of rank 4.
  std::string input{};
  std::optional<ElementType> type{};
  std::optional<Layout> layout{};
  std::optional<Color> color{};

  /// Bilinear, to the model's size, with the centres of pixels aligned as in OpenCV.
  Resize resize = Resize::none;
  /// Widens the filter when shrinking, as Pillow does. That reads every pixel, and so is slower.
  bool antialias = false;
  /// The letterbox's, before the mean and the scale.
  double padding = 114;
  /// The frame's size, with `resize`. An unknown one may differ with each request.
  Dim height{};
  Dim width{};

  /// The model gets (value - mean) / scale. Each has no value, one, or one for each of the model's channels.
  std::vector<double> mean{};
  std::vector<double> scale{};
  /// For a model with three channels: `rgb` or `bgr`.
  Color model_color = Color::rgb;
  /// Needed only where the model has neither 1 nor 3 channels.
  std::optional<Layout> model_layout{};
};

/// The model with these steps before one of its inputs, as layers like any other. The input keeps its name.
Model preprocess(const Model& model, const Preprocessing& steps);

}  // namespace tercet

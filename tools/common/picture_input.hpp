#pragma once

#include <filesystem>
#include <vector>

#include "tercet/port.hpp"
#include "tools/common/picture.hpp"

namespace tercet::apps {

/// Values run from 0 to 255, and become (value - mean) / scale after any reversal of the channels.
struct PictureOptions {
  /// None, one for all channels, or one for each.
  std::vector<double> mean;
  std::vector<double> scale;
  bool reverse_channels = false;
  /// What a model with preprocessing takes.
  bool frame_is_bgr = false;
  bool frame_is_nv12 = false;

  bool any() const { return !mean.empty() || !scale.empty() || reverse_channels; }
};

/// Whether the port has 3 or 4 dimensions, with 1 or 3 channels first or last.
bool takes_pictures(const Port& port);

/// The picture upright, in the port's size, layout, colours and type, once for each place in the batch.
/// An unknown height or width is the picture's own. The port must take pictures.
Tensor picture_to_input(const Picture& picture, const Port& port, const PictureOptions& options);

/// A PNG or JPEG file's picture upright, as u8 RGB [1, height, width, 3]. Errors name the file.
Tensor read_frame(const std::filesystem::path& path);

/// The tensor with its first dimension cut or cycled to `batch`.
Tensor with_batch(const Tensor& tensor, std::int64_t batch);

}  // namespace tercet::apps

#pragma once

#include <string_view>

#include "tercet/tensor.hpp"

namespace tercet::apps {

inline constexpr std::string_view png_magic = "\x89PNG";
inline constexpr std::string_view jpeg_magic = "\xff\xd8\xff";

struct Picture {
  /// u8 or u16 [height, width, 1 or 3] as the file stores them: grey, or red, green and blue. Alpha is dropped.
  Tensor samples;
  /// How to turn the samples for display: EXIF's Orientation, from 1 to 8.
  int orientation = 1;
};

/// Decodes a PNG or JPEG file's bytes. Errors give the cause alone.
Picture decode_picture(const Tensor& file);

}  // namespace tercet::apps

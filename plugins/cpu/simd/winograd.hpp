#pragma once

#include "plugins/cpu/simd/finish.hpp"

// The transforms of Winograd's F(m x m, r x r), on tiles of `side` = m + r - 1, with channels innermost.
// A transformed tile is side * side planes, `plane_stride` apart, that each hold one value for each channel.
namespace tercet::cpu {

/// A side of 4 with a 3 x 3 filter, or of 6 with one from 3 x 3 to 5 x 5. A side of 8 rounds four times worse, and its
/// larger filters take as long to fetch as its fewer multiplies save.
struct WinogradTile {
  Index side;
  Index filter;

  Index outputs() const { return side - filter + 1; }
  Index planes() const { return side * side; }
};

/// `size` values of each of the filter's taps, which lie `size` apart, become `size` values of each plane.
/// The size is a whole number of vectors.
void transform_filters(WinogradTile tile, const float* taps, Index size, float* planes, Index plane_stride);

struct InputTile {
  /// The image's first pixel.
  const float* image;
  Index row_stride;
  Index pixel_stride;
  Index height;
  Index width;
  Index channels;
  /// The tile's corner. What lies outside the image is zero.
  Index top;
  Index left;
  /// Has room for the channels rounded up to whole vectors.
  float* planes;
  Index plane_stride;
  /// From one vector of channels to the next in a plane, counted in vectors.
  Index vector_stride;
};
void transform_input(WinogradTile tile, const InputTile& input);

struct OutputTile {
  /// Holds the channels rounded up to whole vectors.
  const float* planes;
  Index plane_stride;
  /// The tile's first pixel, where `finish` starts too.
  float* out;
  Index pixel_stride;
  Index image_width;
  /// The part of the tile that lies inside the image.
  Index rows;
  Index columns;
  Index channels;
  Finish finish;
};
void transform_output(WinogradTile tile, const OutputTile& output);

}  // namespace tercet::cpu

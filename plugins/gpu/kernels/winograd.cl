// The two transforms of Winograd's F(4 x 4, 3 x 3), around a product for each of the 36 points. Transformed tensors are
// [point, tile, channel], with the channels padded to quads. The program defines the transform's MATRIX.

constant float matrix[][6] = MATRIX;

/// The matrix is known when the program is built, so its zeros cost nothing.
#define COMBINE(sum, row, term)                                 \
  sum = 0.0f;                                                   \
  UNROLLED for (int k = 0; k < 6; ++k) {                        \
    if (matrix[row][k] != 0.0f) sum += matrix[row][k] * (term); \
  }

#ifdef INPUT

/// A work-item takes two channels: a quad would leave too few work-items, with too many registers each.
KERNEL(SlidingSizes) GIVEN(x)) {
  const WindowSizes w = s.window;
  int tile = item_index() / 2;
  const int channel = 4 * peel(&tile, result.quads) + item_index() % 2 * 2;
  if (tile >= s.count) return;
  int image = tile;
  const uint left = 4 * peel(&image, s.across) - w.x.pad_begin;
  const uint top = 4 * peel(&image, s.down) - w.y.pad_begin;
  global const float* const picture = ELEMENTS(float, x) + (image * w.image_stride + channel);

  float2 lines[6][6];
  UNROLLED for (int j = 0; j < 6; ++j) {
    float2 pixels[6];
    UNROLLED for (int i = 0; i < 6; ++i) {
      pixels[i] = 0.0f;
      const int at = as_int((top + j) * w.y.input_stride + (left + i) * w.x.input_stride);
      if ((top + j < w.y.input) & (left + i < w.x.input)) pixels[i] = *(global const float2*)(picture + at);
    }
    UNROLLED for (int i = 0; i < 6; ++i) { COMBINE(lines[j][i], i, pixels[k]) }
  }
  global float* const points = ELEMENTS(float, y) + (tile * result.columns + channel);
  UNROLLED for (int point = 0; point < 36; ++point) {
    float2 sum;
    COMBINE(sum, point / 6, lines[k][point % 6])
    *(global float2*)(points + point * s.count * result.columns) = sum;
  }
}

#else

/// One pixel's quad as a plain sum. The filters are [output, input, 3, 3].
INLINE float4 direct_sum(const WindowSizes w, global const float* picture, TENSOR(filters), uint top, uint left,
                         int channel, int count) {
  const int terms = filters_layout.strides[0];
  float4 sum = 0.0f;
  ROLLED for (int term = 0; term < terms; ++term) {
    const uint y = top + term % 9 / 3 - w.y.pad_begin;
    const uint x = left + term % 3 - w.x.pad_begin;
    if ((y >= w.y.input) | (x >= w.x.input)) continue;
    const int4 at = quad_places(channel * terms + term, terms, count);
    sum += picture[as_int(y * w.y.input_stride + x * w.x.input_stride) + term / 9] * GATHER_QUAD(float, filters, at);
  }
  return sum;
}

/// An infinity or a NaN would make NaNs of the whole tile, so such a tile is summed again from the layer's input.
KERNEL(SlidingSizes) GIVEN(x), GIVEN(pictures), GIVEN(filters)) {
  const WindowSizes w = s.window;
  int tile = item_index();
  const int channel = 4 * peel(&tile, result.quads);
  if (tile >= s.count) return;
  int image = tile;
  const int left = 4 * peel(&image, s.across);
  const int top = 4 * peel(&image, s.down);
  global const float* const points = ELEMENTS(float, x) + (tile * x_layout.strides[0] + channel);

  float4 lines[6][4];
  UNROLLED for (int j = 0; j < 6; ++j) {
    float4 sums[6];
    UNROLLED for (int i = 0; i < 6; ++i) {
      sums[i] = *(global const float4*)(points + (6 * j + i) * s.count * x_layout.strides[0]);
    }
    UNROLLED for (int i = 0; i < 4; ++i) { COMBINE(lines[j][i], i, sums[k]) }
  }
  // Every input and every weight reaches one of these.
  const bool finite = all(isfinite(lines[0][0] + lines[0][3] + lines[5][0] + lines[5][3] + lines[1][0]));
  ROLLED for (int j = 0; j < min(4, w.y.output.size - top); ++j) {
    float4 pixels[4];
    UNROLLED for (int i = 0; i < 4; ++i) { COMBINE(pixels[i], j, lines[k][i]) }
    const Place place = {(image * w.y.output.size + top + j) * w.x.output.size + left, 1,
                         min(4, w.x.output.size - left), channel, min(4, result.columns - channel)};
    ROLLED for (int i = 0; !finite && i < 4; ++i) {
      global const float* const picture = ELEMENTS(float, pictures) + image * w.image_stride;
      const float4 sum = direct_sum(w, picture, PASS(filters), top + j, left + i, channel, place.count);
      ROTATE(pixels, sum);
    }
    finish(RESULT, pixels, place);
  }
}

#endif

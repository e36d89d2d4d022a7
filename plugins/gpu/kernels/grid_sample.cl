// GridSample, for the MODE_ and PADDING_ that the program defines. The ends of an axis lie MARGIN outside the centres
// of its first and last elements. `across` is the number of points in an image's grid.

#if defined(MODE_nearest)
#define TAPS 1
#elif defined(MODE_bicubic)
#define TAPS 4
#else
#define TAPS 2
#endif

INLINE float padded(float x, float last) {
#ifdef PADDING_zeros
  return x;
#else
#ifdef PADDING_reflection
  const float length = last + 2 * MARGIN;
  if (length > 0) x = fabs(x + MARGIN - 2 * length * rint((x + MARGIN) / (2 * length))) - MARGIN;
#endif
  return bounded(x, 0.0f, last);
#endif
}

INLINE float tap_weight(float distance) {
  if (TAPS < 4) return TAPS == 1 ? 1.0f : 1.0f - distance;
  const float a = -0.75f;
  return distance <= 1 ? ((a + 2) * distance - (a + 3)) * distance * distance + 1
                       : (((distance - 5) * distance + 8) * distance - 4) * a;
}

/// A tap outside the picture has source -1.
INLINE void find_taps(int* sources, float* weights, const WindowAxis axis, float coordinate) {
  const float last = axis.input - 1;
  float x = (coordinate + 1) * 0.5f * (last + 2 * MARGIN) - MARGIN;
  if (TAPS < 4) x = padded(x, last);
  const float first = TAPS == 1 ? rint(x) : floor(x) - (TAPS / 2 - 1);
  UNROLLED for (int tap = 0; tap < TAPS; ++tap) {
    const float source = padded(first + tap, last);
    sources[tap] = source >= 0 && source <= last ? (int)rint(source) : -1;
    weights[tap] = tap_weight(fabs(first + tap - x));
  }
}

KERNEL(SlidingSizes) GIVEN(x), GIVEN(grid)) {
  const Place place = own_quad(result);
  if (place.row >= result.rows) return;
  const WindowSizes w = s.window;
  const float4 point = load_real(PASS(grid), row_offset(grid_layout, place.row), 2);
  int columns[TAPS], rows[TAPS];
  float column_weights[TAPS], row_weights[TAPS];
  find_taps(columns, column_weights, w.x, point.x);
  find_taps(rows, row_weights, w.y, point.y);
  int image = place.row;
  peel(&image, s.across);
  const int first = image * w.image_stride + place.column * x_layout.column_stride;
  float4 sum[1] = {(float4)(0.0f)};
  for (int j = 0; j < TAPS; ++j) {
    for (int i = 0; i < TAPS; ++i) {
      if (rows[j] < 0 || columns[i] < 0) continue;
      const int at = first + rows[j] * w.y.input_stride + columns[i] * w.x.input_stride;
      sum[0] += row_weights[j] * column_weights[i] * load_real(PASS(x), at, place.count);
    }
  }
  finish(RESULT, sum, place);
}

// Windows of any shape, tap by tap, with a work-item for each quad of channels. The program defines one of MAXIMUM,
// AVERAGE, DEPTHWISE and OVERLAP, for which `x` has other channels for each tap. With SCATTERS the window is that of a
// transposed convolution.

/// The taps of one output position that are inside the input, and the input position of tap 0.
typedef struct {
  int first, end, padded;
  uint start;
} Taps;

INLINE int taps_before(const WindowAxis axis, long distance) {
  if (distance <= 0) return 0;
  const uint count = axis.dilation == 1 ? (uint)distance : (uint)(distance - 1) / axis.dilation + 1;
  return min(count, (uint)axis.taps.size);
}

INLINE Taps taps_at(const WindowAxis axis, int position) {
#ifdef SCATTERS
  const Taps taps = {0, axis.taps.size, 0, position + axis.pad_begin};
#else
  const long start = (long)position * axis.stride - axis.pad_begin;
  const Taps taps = {taps_before(axis, -start), taps_before(axis, min(axis.input - start, (long)UINT_MAX)),
                     taps_before(axis, min((long)axis.input + axis.pad_end - start, (long)UINT_MAX)), start};
#endif
  return taps;
}

/// The input position that a tap reads, or -1 if it reads none.
INLINE int source_of(const WindowAxis axis, const Taps taps, int tap) {
#ifdef SCATTERS
  const uint spread = taps.start - tap * axis.dilation;
  return (int)spread >= 0 && spread % axis.stride == 0 && spread / axis.stride < axis.input ? spread / axis.stride : -1;
#else
  return taps.start + tap * axis.dilation;
#endif
}

KERNEL(SlidingSizes) GIVEN(x), GIVEN(weights)) {
  const Place place = own_quad(result);
  if (place.row >= result.rows) return;
  const WindowSizes w = s.window;
  int image = place.row;
  const Taps across = taps_at(w.x, peel(&image, w.x.output));
  const Taps down = taps_at(w.y, peel(&image, w.y.output));
  const Taps deep = taps_at(w.z, peel(&image, w.z.output));
  const float inside =
      (float)max(across.end - across.first, 0) * max(down.end - down.first, 0) * max(deep.end - deep.first, 0);

#ifdef MAXIMUM
  float4 total[1] = {(float4)(inside > 0 ? -INFINITY : -FLT_MAX)};
#else
  float4 total[1] = {(float4)(0.0f)};
#endif
  for (int k = deep.first; k < deep.end; ++k) {
    for (int j = down.first; j < down.end; ++j) {
      const int plane = source_of(w.z, deep, k);
      const int line = source_of(w.y, down, j);
      if (plane < 0 || line < 0) continue;
      const int first = image * w.image_stride + plane * w.z.input_stride + line * w.y.input_stride;
      for (int i = across.first; i < across.end; ++i) {
        const int pixel = source_of(w.x, across, i);
        if (pixel < 0) continue;
        const int tap = (k * w.y.taps.size + j) * w.x.taps.size + i;
#ifdef OVERLAP
        const int column = tap * result.columns + place.column;
#else
        const int column = place.column;
#endif
        const int at = first + pixel * w.x.input_stride + column * x_layout.column_stride;
        const float4 quad = load_real(PASS(x), at, place.count);
#if defined(MAXIMUM)
        total[0] = select(total[0], quad, (quad > total[0]) | isnan(quad));
#elif defined(DEPTHWISE)
        total[0] += quad * load_float(PASS(weights), offset_of(weights_layout, tap, column), place.count);
#else
        total[0] += quad;
#endif
      }
    }
  }
#ifdef AVERAGE
  total[0] /= fmax(s.counts_pads ? (float)across.padded * down.padded * deep.padded : inside, 1.0f);
#endif
  finish(RESULT, total, place);
}

// A depthwise convolution with a square window of SIDE, at STRIDE. A work-item makes a quad of channels for QUADS
// neighbouring pixels, so that it reads each input once for each line of the window. Channels are padded to quads.

#define REACH ((QUADS - 1) * STRIDE + SIDE)

KERNEL(SlidingSizes) GIVEN(x), GIVEN(weights)) {
  const WindowSizes w = s.window;
  int image = item_index();
  const int channel = 4 * peel(&image, result.quads);
  if (image >= s.count) return;
  const int pixel = QUADS * peel(&image, s.across);
  const int line = peel(&image, w.y.output);
  const uint left = pixel * STRIDE - w.x.pad_begin;
  const uint top = line * STRIDE - w.y.pad_begin;
  global const STORED* const picture = ELEMENTS(STORED, x) + (image * w.image_stride + channel);
  global const float* const taps = ELEMENTS(float, weights) + channel;

  float4 sums[QUADS];
  UNROLLED for (int i = 0; i < QUADS; ++i) sums[i] = 0.0f;
#if SIDE == 3
  UNROLLED
#endif
  for (int j = 0; j < SIDE; ++j) {
    float4 quads[REACH];
    UNROLLED for (int i = 0; i < REACH; ++i) {
      quads[i] = 0.0f;
      if ((top + j < w.y.input) & (left + i < w.x.input))
        quads[i] = LOAD_STORED(picture + as_int((top + j) * w.y.input_stride + (left + i) * w.x.input_stride));
    }
    UNROLLED for (int tap = 0; tap < SIDE; ++tap) {
      const float4 weight = *(global const float4*)(taps + (j * SIDE + tap) * weights_layout.strides[0]);
      UNROLLED for (int i = 0; i < QUADS; ++i) sums[i] += weight * quads[i * STRIDE + tap];
    }
  }
  const Place place = {(image * w.y.output.size + line) * w.x.output.size + pixel, 1,
                       min(QUADS, w.x.output.size - pixel), channel, min(4, result.columns - channel)};
  finish(RESULT, sums, place);
}

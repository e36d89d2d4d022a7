// Interpolate on two axes, a and b. `x` does not move along them: `taps` has an offset and a weight for each tap of
// each position, first those of a and then those of b.

KERNEL(ResampleSizes) GIVEN(x), GIVEN(taps)) {
  const Place place = own_quad(result);
  if (place.row >= result.rows) return;
  int outer = place.row;
  global const int2* const b_taps = ELEMENTS(int2, taps) + s.a.size * s.a_taps + peel(&outer, s.b) * s.b_taps;
  global const int2* const a_taps = ELEMENTS(int2, taps) + peel(&outer, s.a) * s.a_taps;
  const int first = offset_of(x_layout, outer, place.column);
  float4 sum[1] = {(float4)(0.0f)};
  for (int i = 0; i < s.a_taps; ++i) {
    const int2 a = a_taps[i];
    for (int j = 0; j < s.b_taps; ++j) {
      const int2 b = b_taps[j];
      sum[0] += as_float(a.y) * as_float(b.y) * load_real(PASS(x), first + a.x + b.x, place.count);
    }
  }
  finish(RESULT, sum, place);
}

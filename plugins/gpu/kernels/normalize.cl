// MVN. Flag 1 divides by the spread, to which `bias` is added inside the root, or with flag 2 outside it.

KERNEL(RowSizes) GIVEN(x)) {
  local float shares[2 * THREADS];
  const Lane own = own_lane(s);
  const int first = row_offset(x_layout, own.row);
  float mean = 0.0f;
  FOR_EACH_QUAD(FOLD_QUAD(mean, SUM, quad, count))
  FOLD_LANES(mean, SUM)
  mean /= s.length;
  // The mean's own rounding, which would be most of the result in a nearly flat row.
  float drift = 0.0f;
  float variance = 0.0f;
  FOR_EACH_QUAD({
    quad -= mean;
    FOLD_QUAD(drift, SUM, quad, count)
    quad *= quad;
    FOLD_QUAD(variance, SUM, quad, count)
  })
  FOLD_LANES(drift, SUM)
  FOLD_LANES(variance, SUM)
  variance /= s.length;
  if (isfinite(variance)) {
    drift /= s.length;
    mean += drift;
    variance = fmax(variance - drift * drift, 0.0f);
  }
  const float spread = (s.flags & 2) != 0 ? sqrt(variance) + s.bias : sqrt(variance + s.bias);
  const float scale = (s.flags & 1) != 0 ? 1.0f / spread : 1.0f;
  FOR_EACH_QUAD({
    quad = (quad - mean) * scale;
    finish(RESULT, &quad, quad_at(result, own.row, column));
  })
}

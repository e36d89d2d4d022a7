// MVN. Flag 1 divides by the spread, to which `bias` is added inside the root, or with flag 2 outside it.

KERNEL(RowSizes) GIVEN(x)) {
  local float shares[2 * THREADS];
  const Lane own = own_lane(s);
  const int first = row_offset(x_layout, own.row);
  float mean = 0.0f;
  FOR_EACH_QUAD(FOLD_QUAD(mean, SUM, quad, count))
  FOLD_LANES(mean, SUM)
  mean /= s.length;
  float variance = 0.0f;
  FOR_EACH_QUAD({
    quad = (quad - mean) * (quad - mean);
    FOLD_QUAD(variance, SUM, quad, count)
  })
  FOLD_LANES(variance, SUM)
  variance /= s.length;
  const float spread = (s.flags & 2) != 0 ? sqrt(variance) + s.bias : sqrt(variance + s.bias);
  const float scale = (s.flags & 1) != 0 ? 1.0f / spread : 1.0f;
  FOR_EACH_QUAD({
    quad = (quad - mean) * scale;
    finish(RESULT, &quad, quad_at(result, own.row, column));
  })
}

// Softmax, or with flag 1 its logarithm.

KERNEL(RowSizes) GIVEN(x)) {
  local float shares[2 * THREADS];
  const Lane own = own_lane(s);
  const int first = row_offset(x_layout, own.row);
  float peak = -INFINITY;
  FOR_EACH_QUAD(FOLD_QUAD(peak, fmax, quad, count))
  FOLD_LANES(peak, fmax)
  float total = 0.0f;
  FOR_EACH_QUAD({
    quad = exp(quad - peak);
    FOLD_QUAD(total, SUM, quad, count)
  })
  FOLD_LANES(total, SUM)
  const float last = s.flags ? log(total) : 1.0f / total;
  FOR_EACH_QUAD({
    quad = s.flags ? quad - peak - last : exp(quad - peak) * last;
    finish(RESULT, &quad, quad_at(result, own.row, column));
  })
}

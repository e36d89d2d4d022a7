// The core of a product with very few rows, where fetching the weights is the cost. A work-group makes one quad, and
// its work-items share out the depth.

KERNEL(ProductSizes) GIVEN(a), GIVEN(b)) {
  local float4 partials[THREADS];
  const Share share = own_share(s);
  if (share.batch >= s.batches) return;
  const int lane = get_local_id(0);
  global const STORED* const left = ELEMENTS(STORED, a) + row_offset(a_layout, share.batch);
  global const STORED* const right = ELEMENTS(STORED, b) + row_offset(b_layout, share.batch);
  const Spot row = row_spot(s, share.row);

  float4 sums[4] = {(float4)(0.0f), (float4)(0.0f), (float4)(0.0f), (float4)(0.0f)};
  _Pragma("unroll 4") for (int k = share.begin + 4 * lane; k < share.end; k += 4 * THREADS) {
    const Spot depth = depth_spot(s, k);
    const float4 x = is_inside(s, row, depth) ? LOAD_STORED(left + offset_at(row, depth)) : (float4)(0.0f);
    UNROLLED for (int j = 0; j < 4; ++j) sums[j] += x * LOAD_STORED(right + (column_offset(s, share.column + j) + k));
  }
  const float4 ones = 1.0f;
  partials[lane] = (float4)(dot(sums[0], ones), dot(sums[1], ones), dot(sums[2], ones), dot(sums[3], ones));
  BARRIER;
  if (lane < 8) {
    UNROLLED for (int i = 8; i < THREADS; i += 8) partials[lane] += partials[lane + i];
  }
  BARRIER;
  if (lane == 0) {
    float4 total[1] = {partials[0]};
    UNROLLED for (int i = 1; i < 8; ++i) total[0] += partials[i];
    finish(RESULT, total, product_place(s, share, share.row, 1, 1, share.column));
  }
}

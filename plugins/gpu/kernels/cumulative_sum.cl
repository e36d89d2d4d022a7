// CumSum; flag 1 makes it exclusive. Each lane takes one stretch of its row: it sums that, learns the sum of the
// stretches before it, and goes over it again.

KERNEL(RowSizes) GIVEN(x)) {
  local VALUE shares[THREADS];
  const Lane own = own_lane(s);
  const int first = row_offset(x_layout, own.row);
  const int stretch = (s.length + own.lanes - 1) >> s.lane_shift;
  const int begin = own.lane * stretch;
  const int end = min(own.end, begin + stretch);
  VALUE total = 0;
  for (int column = begin; column < end; ++column) {
    total += LOAD_VALUE(PASS(x), first + column * x_layout.column_stride, 1).x;
  }
  shares[get_local_id(0)] = total;
  BARRIER;
  total = 0;
  for (int other = 0; other < own.lane; ++other) total += shares[own.first_share + other * own.share_step];
  for (int column = begin; column < end; ++column) {
    const VALUE before = total;
    total += LOAD_VALUE(PASS(x), first + column * x_layout.column_stride, 1).x;
    VALUE4 quads[1] = {(VALUE4)(s.flags ? before : total)};
    const Place place = {own.row, 0, 1, column, 1};
    finish(RESULT, quads, place);
  }
}

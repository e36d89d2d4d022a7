// The reductions. The program defines their IDENTITY, the FOLD of two totals, the TERM that an element adds, and the
// RESULT_OF a total. Flag 1 says that the elements are totals already, and flag 2 that the results are to stay so.

KERNEL(RowSizes) GIVEN(x)) {
  local VALUE shares[2 * THREADS];
  const Lane own = own_lane(s);
  const int first = row_offset(x_layout, own.row);
  VALUE total = IDENTITY;
  FOR_EACH_QUAD({
    if ((s.flags & 1) == 0) quad = TERM(quad);
    FOLD_QUAD(total, FOLD, quad, count)
  })
  FOLD_LANES(total, FOLD)
  if (own.lane == 0 && own.row < s.rows) {
    VALUE4 quads[1] = {(VALUE4)((s.flags & 2) == 0 ? (VALUE)RESULT_OF(total) : total)};
    finish(RESULT, quads, quad_at(result, own.index, 0));
  }
}

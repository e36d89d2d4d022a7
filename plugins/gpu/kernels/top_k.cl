// TopK, sorted by value: in each round the lanes find the best element after the one found before. Flag 1 takes the
// smallest. Among equals the lower index comes first, and NaN is above every number.

typedef struct {
  VALUE value;
  /// -1 for none.
  int index;
} Candidate;

INLINE bool is_above(VALUE a, VALUE b) { return a > b || (a != a && b == b); }

INLINE bool precedes(const Candidate a, const Candidate b, bool smallest) {
  if (is_above(a.value, b.value)) return !smallest;
  return is_above(b.value, a.value) ? smallest : a.index < b.index;
}

INLINE Candidate better_of(const Candidate a, const Candidate b, bool smallest) {
  return b.index < 0 || (a.index >= 0 && precedes(a, b, smallest)) ? a : b;
}
#define BETTER(a, b) better_of(a, b, s.flags)

KERNEL(RowSizes) GIVEN(x), GIVEN(indices)) {
  local Candidate shares[2 * THREADS];
  const Lane own = own_lane(s);
  const int first = row_offset(x_layout, own.row);
  Candidate last = {0, -1};
  for (int round = 0; round < result.columns; ++round) {
    Candidate best = {0, -1};
    FOR_EACH_QUAD(for (int i = 0; i < count; ++i, quad = quad.yzwx) {
      Candidate next;
      next.value = quad.x;
      next.index = column + i;
      if (round == 0 || precedes(last, next, s.flags)) best = BETTER(best, next);
    })
    FOLD_LANES(best, BETTER)
    last = best;
    if (own.lane == 0 && own.row < s.rows) {
      VALUE4 quads[1] = {(VALUE4)(best.value)};
      const Place place = {own.row, 0, 1, round, 1};
      finish(RESULT, quads, place);
      const int at = offset_of(indices_layout, own.row, round);
      if (indices_layout.width == 4) {
        ELEMENTS(int, indices)[at] = best.index;
      } else {
        ELEMENTS(long, indices)[at] = best.index;
      }
    }
  }
}

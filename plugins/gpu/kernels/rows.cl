// The frame of kernels that fold the rows of a matrix. Each row has some lanes of a work-group, which take turns at its
// quads. Work-items past the last row have no quads, but keep the barriers.

typedef struct {
  /// The row, and the number of its result, which differ where rows are cut into parts.
  int row, index;
  int lane, lanes;
  /// The lane's first column, and the end of the part.
  int begin, end;
  /// The places of the row's lanes in local memory.
  int first_share, share_step;
} Lane;

INLINE Lane own_lane(const RowSizes s) {
  const int id = get_local_id(0);
  const int lanes = 1 << s.lane_shift;
  const int rows = THREADS >> s.lane_shift;
  Lane own;
  own.lanes = lanes;
  own.lane = s.across_rows ? id >> (THREAD_SHIFT - s.lane_shift) : id & (lanes - 1);
  own.share_step = s.across_rows ? rows : 1;
  own.first_share = id - own.lane * own.share_step;
  int band = group_index();
  const int part = peel(&band, s.parts);
  own.row = band * rows + (s.across_rows ? id & (rows - 1) : id >> s.lane_shift);
  own.index = part * s.rows + own.row;
  own.begin = part * s.part_length + 4 * own.lane;
  own.end = own.row < s.rows ? min(s.length, (part + 1) * s.part_length) : 0;
  return own;
}

/// Runs `body` for each `quad` of the lane, which has `count` columns from `column` on.
#define FOR_EACH_QUAD(body)                                                            \
  for (int column = own.begin; column < own.end; column += 4 * own.lanes) {            \
    const int count = min(4, own.end - column);                                        \
    VALUE4 quad = LOAD_VALUE(PASS(x), first + column * x_layout.column_stride, count); \
    body                                                                               \
  }

#define FOLD_QUAD(total, fold, quad, count)   \
  total = fold(total, quad.x);                \
  if (count > 1) total = fold(total, quad.y); \
  if (count > 2) total = fold(total, quad.z); \
  if (count > 3) total = fold(total, quad.w);

/// Gives every lane of a row the fold of all their totals, in two rounds of up to 16. `shares` has 2 x THREADS places.
#define FOLD_LANES(total, fold)                                                      \
  shares[get_local_id(0)] = total;                                                   \
  BARRIER;                                                                           \
  for (int other = own.lane + 16; own.lane < 16 && other < own.lanes; other += 16) { \
    total = fold(total, shares[own.first_share + other * own.share_step]);           \
  }                                                                                  \
  shares[THREADS + get_local_id(0)] = total;                                         \
  BARRIER;                                                                           \
  total = shares[THREADS + own.first_share];                                         \
  for (int other = 1; other < min(own.lanes, 16); ++other) {                         \
    total = fold(total, shares[THREADS + own.first_share + other * own.share_step]); \
  }

#define SUM(a, b) ((a) + (b))

// What the cores of a product share: where their operands lie, and how a tile leaves. A convolution is a product
// whose left operand is read through a window of WINDOW_AXES axes. Both operands are contiguous along the depth, and
// aligned and padded with zeros to 16 bytes.

/// A work-group's share: a tile of one batch, over the depth from `begin` to `end`.
typedef struct {
  int batch, part, row, column, begin, end;
} Share;

/// Neighbouring groups share their rows, which are the larger operand wherever the two do not fit the cache.
INLINE Share own_share(const ProductSizes s) {
  Share share;
  int index = group_index();
  share.column = peel(&index, s.column_tiles) * TILE_COLUMNS;
  share.row = peel(&index, s.row_tiles) * TILE_ROWS;
  share.part = peel(&index, s.parts);
  share.batch = index;
  share.begin = share.part * s.part_depth;
  share.end = min(s.depth, share.begin + s.part_depth);
  return share;
}

/// A row of the left operand, or a step along its depth: an offset, and a position in the image.
typedef struct {
  uint offset, x, y, z;
} Spot;

#define ENTER_AXIS(spot, axis, position) \
  spot.axis = position;                  \
  spot.offset += spot.axis * s.window.axis.input_stride

/// Rows past the end repeat the last, and are dropped with the results.
INLINE Spot row_spot(const ProductSizes s, int row) {
  Spot spot = {0, 0, 0, 0};
  row = min(row, s.rows - 1);
#if WINDOW_AXES == 0
  spot.offset = row * s.a_row_stride;
#else
  ENTER_AXIS(spot, x, peel(&row, s.window.x.output) * s.window.x.stride - s.window.x.pad_begin);
  ENTER_AXIS(spot, y, peel(&row, s.window.y.output) * s.window.y.stride - s.window.y.pad_begin);
#if WINDOW_AXES == 3
  ENTER_AXIS(spot, z, peel(&row, s.window.z.output) * s.window.z.stride - s.window.z.pad_begin);
#endif
  spot.offset += row * s.window.image_stride;
#endif
  return spot;
}

INLINE Spot depth_spot(const ProductSizes s, int k) {
  Spot spot = {k, 0, 0, 0};
#if WINDOW_AXES > 0
  spot.offset = peel(&k, s.channels);
  ENTER_AXIS(spot, x, peel(&k, s.window.x.taps) * s.window.x.dilation);
#if WINDOW_AXES == 3
  ENTER_AXIS(spot, y, peel(&k, s.window.y.taps) * s.window.y.dilation);
  ENTER_AXIS(spot, z, k * s.window.z.dilation);
#else
  ENTER_AXIS(spot, y, k * s.window.y.dilation);
#endif
#endif
  return spot;
}

INLINE bool is_inside(const ProductSizes s, const Spot row, const Spot depth) {
  return WINDOW_AXES == 0 || ((row.x + depth.x < s.window.x.input) & (row.y + depth.y < s.window.y.input) &
                              (WINDOW_AXES < 3 || row.z + depth.z < s.window.z.input));
}

INLINE int offset_at(const Spot row, const Spot depth) { return as_int(row.offset + depth.offset); }
INLINE int column_offset(const ProductSizes s, int column) { return min(column, s.columns - 1) * s.b_row_stride; }

/// The place of `rows` quads of a batch's product, with no rows if they are outside it.
INLINE Place product_place(const ProductSizes s, const Share share, int row, int row_step, int rows, int column) {
  const int left = column < s.columns ? max(s.rows - row, 0) : 0;
  const Place place = {share.part * s.part_rows + share.batch * s.batch_rows + row, row_step,
                       min(rows, (left + row_step - 1) / row_step), share.batch * s.batch_columns + column,
                       min(4, s.columns - column)};
  return place;
}

#ifdef PASSES
// A tiled core is SLICES teams, which take turns along the depth. In each stage a team fetches four chunks of each row
// and column, one chunk for each work-item at a time. The sums leave through local memory, in PASSES bands of rows:
// that adds up the teams, makes the stores coalesced, and keeps the links' code out of unrolled loops.
#define TEAM (THREADS / SLICES)
#define FETCH_ROWS (TEAM / 4)
#define A_FETCHES (TILE_ROWS / FETCH_ROWS)
#define B_FETCHES (TILE_COLUMNS / FETCH_ROWS)
#define BAND_ROWS (TILE_ROWS / PASSES)
#define BAND_STRIDE (TILE_COLUMNS + BAND_PADDING)
#define BAND_FLOATS (BAND_ROWS * BAND_STRIDE)
#define DRAIN_ROWS (THREADS * 4 / TILE_COLUMNS)

/// The rows and columns that one member of a team fetches.
typedef struct {
  global const STORED *left, *right;
  Spot rows[A_FETCHES];
  int columns[B_FETCHES];
} Fetches;

INLINE Fetches own_fetches(const ProductSizes s, TENSOR(a), TENSOR(b), const Share share, int member) {
  Fetches from;
  from.left = ELEMENTS(STORED, a) + row_offset(a_layout, share.batch);
  from.right = ELEMENTS(STORED, b) + row_offset(b_layout, share.batch);
  const int first = member / 4;
  UNROLLED for (int i = 0; i < A_FETCHES; ++i) from.rows[i] = row_spot(s, share.row + first + i * FETCH_ROWS);
  UNROLLED for (int i = 0; i < B_FETCHES; ++i) {
    from.columns[i] = column_offset(s, share.column + first + i * FETCH_ROWS);
  }
  return from;
}

INLINE void drain_band(const ProductSizes s, RESULT_PARAMETERS, const Share share, local const float* bands, int pass) {
  const int column = get_local_id(0) % (TILE_COLUMNS / 4) * 4;
  ROLLED for (int row = get_local_id(0) / (TILE_COLUMNS / 4); row < BAND_ROWS; row += QUADS * DRAIN_ROWS) {
    const Place place =
        product_place(s, share, share.row + pass * BAND_ROWS + row, DRAIN_ROWS, QUADS, share.column + column);
    if (place.rows == 0) return;
    float4 quads[QUADS];
    UNROLLED for (int i = 0; i < QUADS; ++i) {
      local const float* const first = bands + (row + i * DRAIN_ROWS) * BAND_STRIDE + column;
      quads[i] = *(local const float4*)first;
      UNROLLED for (int slice = 1; slice < SLICES; ++slice) {
        quads[i] += *(local const float4*)(first + slice * BAND_FLOATS);
      }
    }
    finish(RESULT, quads, place);
  }
}
#endif

// The portable core of a product. Each work-item sums UNIT_ROWS x UNIT_COLUMNS results in f32, as blocks of 4 x 4 that
// are spread over the tile. A stage is 16 deep. While one is multiplied, the next is on its way to registers.

#define STAGE_DEPTH 16
#define ROW_BLOCKS (UNIT_ROWS / 4)
#define COLUMN_BLOCKS (UNIT_COLUMNS / 4)
#define UNITS_ACROSS (TILE_COLUMNS / UNIT_COLUMNS)
#define STAGE_FLOATS (STAGE_DEPTH * (TILE_ROWS + TILE_COLUMNS))

/// A stage holds each operand by depth, then by row. Each chunk's rows are moved to banks of their own.
INLINE int stage_place(int width, int chunk, int row) { return 4 * chunk * width + (row ^ (8 * chunk & (width - 1))); }

INLINE void put_chunk(local float* first, int width, float4 chunk) {
  first[0] = chunk.x;
  first[width] = chunk.y;
  first[2 * width] = chunk.z;
  first[3 * width] = chunk.w;
}

#define FETCH(k)                                                                      \
  {                                                                                   \
    const Spot depth = depth_spot(s, k);                                              \
    UNROLLED for (int i = 0; i < A_FETCHES; ++i) {                                    \
      next_a[i] = 0.0f;                                                               \
      if ((k < share.end) & is_inside(s, from.rows[i], depth))                        \
        next_a[i] = LOAD_STORED(from.left + offset_at(from.rows[i], depth));          \
    }                                                                                 \
    UNROLLED for (int i = 0; i < B_FETCHES; ++i) {                                    \
      next_b[i] = 0.0f;                                                               \
      if (k < share.end) next_b[i] = LOAD_STORED(from.right + (from.columns[i] + k)); \
    }                                                                                 \
  }

#define PUT(stage)                                                                                               \
  {                                                                                                              \
    UNROLLED for (int i = 0; i < A_FETCHES; ++i) {                                                               \
      put_chunk(stage + stage_place(TILE_ROWS, chunk, member / 4 + i * FETCH_ROWS), TILE_ROWS, next_a[i]);       \
    }                                                                                                            \
    UNROLLED for (int i = 0; i < B_FETCHES; ++i) {                                                               \
      put_chunk(stage + STAGE_DEPTH * TILE_ROWS + stage_place(TILE_COLUMNS, chunk, member / 4 + i * FETCH_ROWS), \
                TILE_COLUMNS, next_b[i]);                                                                        \
    }                                                                                                            \
  }

INLINE void multiply_stage(float4 sums[UNIT_ROWS][COLUMN_BLOCKS], local const float* stage, int row, int column) {
  UNROLLED for (int k = 0; k < STAGE_DEPTH; ++k) {
    local const float* const left = stage + k % 4 * TILE_ROWS;
    local const float* const right = stage + STAGE_DEPTH * TILE_ROWS + k % 4 * TILE_COLUMNS;
    float4 b[COLUMN_BLOCKS];
    UNROLLED for (int j = 0; j < COLUMN_BLOCKS; ++j) {
      b[j] = *(local const float4*)(right + stage_place(TILE_COLUMNS, k / 4, column + j * 4 * UNITS_ACROSS));
    }
    UNROLLED for (int i = 0; i < ROW_BLOCKS; ++i) {
      const float4 a = *(local const float4*)(left + stage_place(TILE_ROWS, k / 4, row + i * BAND_ROWS));
      UNROLLED for (int j = 0; j < COLUMN_BLOCKS; ++j) {
        sums[4 * i][j] += a.x * b[j];
        sums[4 * i + 1][j] += a.y * b[j];
        sums[4 * i + 2][j] += a.z * b[j];
        sums[4 * i + 3][j] += a.w * b[j];
      }
    }
  }
}

KERNEL(ProductSizes) GIVEN(a), GIVEN(b)) {
  local float memory[LOCAL_BYTES / 4] __attribute__((aligned(128)));
  const Share share = own_share(s);
  if (share.batch >= s.batches) return;
  const int slice = get_local_id(0) / TEAM;
  const int member = get_local_id(0) % TEAM;
  const int chunk = member % 4;
  const int row = member / UNITS_ACROSS * 4;
  const int column = member % UNITS_ACROSS * 4;
  local float* const stages = memory + slice * 2 * STAGE_FLOATS;
  const Fetches from = own_fetches(s, PASS(a), PASS(b), share, member);

  float4 sums[UNIT_ROWS][COLUMN_BLOCKS];
  UNROLLED for (int i = 0; i < UNIT_ROWS; ++i) {
    UNROLLED for (int j = 0; j < COLUMN_BLOCKS; ++j) sums[i][j] = 0.0f;
  }
  float4 next_a[A_FETCHES], next_b[B_FETCHES];
  const int own_depth = slice * STAGE_DEPTH + chunk * 4;
  FETCH(share.begin + own_depth)
  PUT(stages)
  BARRIER;
  int current = 0;
  for (int k = share.begin; k < share.end; k += SLICES * STAGE_DEPTH) {
    FETCH(k + SLICES * STAGE_DEPTH + own_depth)
    multiply_stage(sums, stages + current, row, column);
    current ^= STAGE_FLOATS;
    PUT(stages + current)
    BARRIER;
  }

  ROLLED for (int pass = 0; pass < PASSES; ++pass) {
    UNROLLED for (int i = 0; i < UNIT_ROWS; ++i) {
      if (i / 4 != pass) continue;
      local float* const line = memory + slice * BAND_FLOATS + (row + i % 4) * BAND_STRIDE + column;
      UNROLLED for (int j = 0; j < COLUMN_BLOCKS; ++j) *(local float4*)(line + j * 4 * UNITS_ACROSS) = sums[i][j];
    }
    BARRIER;
    drain_band(s, RESULT, share, memory, pass);
    BARRIER;
  }
}

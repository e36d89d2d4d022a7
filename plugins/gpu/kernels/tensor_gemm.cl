// The core of a product on halves for tensor cores. Each warp sums UNIT_ROWS x UNIT_COLUMNS results in f32. A stage is
// 32 deep, and STAGES of them are in flight from global to local memory.

#define STAGE_DEPTH 32
#define STAGE_CHUNKS (4 * (TILE_ROWS + TILE_COLUMNS))
#define WARPS_ACROSS (TILE_COLUMNS / UNIT_COLUMNS)
#define WARPS_DOWN (TILE_ROWS / UNIT_ROWS)
#define ROW_BLOCKS (UNIT_ROWS / 16)
#define COLUMN_BLOCKS (UNIT_COLUMNS / 8)

/// A stage holds the rows and then the columns, four chunks each. Swapping chunks puts any eight rows in all banks.
INLINE int stage_place(int row, int chunk) { return 4 * row + (chunk ^ (row >> 1 & 3)); }
/// A block of 16 rows starts at a multiple of 16, so it only adds a constant.
INLINE int left_place(int lane, int row, int chunk) { return 4 * row + stage_place(lane % 16, chunk + lane / 16); }
INLINE int right_place(int lane, int row, int chunk) {
  return 4 * row + stage_place(lane % 8 + lane / 16 * 8, chunk + lane / 8 % 2);
}

#define FETCH(stage, k)                                                                                              \
  {                                                                                                                  \
    const Spot depth = depth_spot(s, k);                                                                             \
    local uint4* const first = stage + stage_place(member / 4, member % 4);                                          \
    UNROLLED for (int i = 0; i < A_FETCHES; ++i) {                                                                   \
      const bool wanted = (k < share.end) & is_inside(s, from.rows[i], depth);                                       \
      start_copy(first + 4 * i * FETCH_ROWS, from.left + (wanted ? offset_at(from.rows[i], depth) : 0), wanted);     \
    }                                                                                                                \
    UNROLLED for (int i = 0; i < B_FETCHES; ++i) {                                                                   \
      const bool wanted = k < share.end;                                                                             \
      start_copy(first + 4 * (TILE_ROWS + i * FETCH_ROWS), from.right + (wanted ? from.columns[i] + k : 0), wanted); \
    }                                                                                                                \
    end_group_of_copies();                                                                                           \
  }

/// A warp's blocks of rows alternate with the other warps', so that each band of the tile has some of each.
INLINE void multiply_half_stage(float sums[ROW_BLOCKS][COLUMN_BLOCKS][4], local const uint4* stage, int row, int column,
                                int chunk) {
  Matrix a[ROW_BLOCKS][4], b[COLUMN_BLOCKS / 2][4];
  UNROLLED for (int i = 0; i < ROW_BLOCKS; ++i) {
    LOAD_FOUR_MATRICES(a[i], stage, left_place, row + i * 16 * WARPS_DOWN, chunk);
  }
  UNROLLED for (int j = 0; j < COLUMN_BLOCKS / 2; ++j) {
    LOAD_FOUR_MATRICES(b[j], stage, right_place, TILE_ROWS + column + j * 16, chunk);
  }
  UNROLLED for (int j = 0; j < COLUMN_BLOCKS; ++j) {
    UNROLLED for (int i = 0; i < ROW_BLOCKS; ++i) {
      multiply_matrices(sums[i][j], a[i], b[j / 2][j % 2 * 2], b[j / 2][j % 2 * 2 + 1]);
    }
  }
}

KERNEL(ProductSizes) GIVEN(a), GIVEN(b)) {
  local uint4 memory[LOCAL_BYTES / 16] __attribute__((aligned(128)));
  const Share share = own_share(s);
  if (share.batch >= s.batches) return;
  const int slice = get_local_id(0) / TEAM;
  const int member = get_local_id(0) % TEAM;
  const int row = member / 32 / WARPS_ACROSS * 16;
  const int column = member / 32 % WARPS_ACROSS * UNIT_COLUMNS;
  local uint4* const stages = memory + slice * STAGES * STAGE_CHUNKS;
  const Fetches from = own_fetches(s, PASS(a), PASS(b), share, member);

  float sums[ROW_BLOCKS][COLUMN_BLOCKS][4];
  UNROLLED for (int i = 0; i < ROW_BLOCKS; ++i) {
    UNROLLED for (int j = 0; j < 4 * COLUMN_BLOCKS; ++j) sums[i][j / 4][j % 4] = 0.0f;
  }

  int ahead = share.begin + slice * STAGE_DEPTH + member % 4 * 8;
  ROLLED for (int stage = 0; stage < STAGES - 1; ++stage, ahead += SLICES * STAGE_DEPTH) {
    FETCH(stages + stage * STAGE_CHUNKS, ahead)
  }
  // One group of copies ends in every round, so with STAGES - 2 left, the current stage has arrived. After the
  // barrier everyone's part of it has, and everyone is done with the stage before it, which is filled anew.
  int current = 0;
  int spent = (STAGES - 1) * STAGE_CHUNKS;
  for (int k = share.begin; k < share.end; k += SLICES * STAGE_DEPTH, ahead += SLICES * STAGE_DEPTH) {
    WAIT_FOR_COPIES(STAGES - 2);
    BARRIER;
    multiply_half_stage(sums, stages + current, row, column, 0);
    FETCH(stages + spent, ahead)
    multiply_half_stage(sums, stages + current, row, column, 2);
    spent = current;
    current = current == (STAGES - 1) * STAGE_CHUNKS ? 0 : current + STAGE_CHUNKS;
  }
  WAIT_FOR_COPIES(0);
  BARRIER;

  local float* const bands = (local float*)memory;
  local float* const corner =
      bands + slice * BAND_FLOATS + (row + member % 32 / 4) * BAND_STRIDE + column + member % 4 * 2;
  ROLLED for (int pass = 0; pass < PASSES; ++pass) {
    UNROLLED for (int i = 0; i < ROW_BLOCKS; ++i) {
      if (i / (ROW_BLOCKS / PASSES) != pass) continue;
      local float* const block = corner + i % (ROW_BLOCKS / PASSES) * 16 * WARPS_DOWN * BAND_STRIDE;
      UNROLLED for (int j = 0; j < COLUMN_BLOCKS; ++j) {
        *(local float2*)(block + 8 * j) = (float2)(sums[i][j][0], sums[i][j][1]);
        *(local float2*)(block + 8 * j + 8 * BAND_STRIDE) = (float2)(sums[i][j][2], sums[i][j][3]);
      }
    }
    BARRIER;
    drain_band(s, RESULT, share, bands, pass);
    BARRIER;
  }
}

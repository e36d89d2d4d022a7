// Scaled dot-product attention in one pass over the keys, 64 at a time, with a running softmax: the scores never leave
// local memory. A work-group takes TILE_QUERIES queries and 64 columns of the values. Each work-item has QUADS queries,
// and for them four keys and then four columns. All sums are in f32.

#define BLOCK 64
#define LANES 16
#define QUERY_STEP (THREADS / LANES)
#define TILE_QUERIES (QUADS * QUERY_STEP)
/// In quads. One more than a block has keeps neighbouring rows in different banks.
#define LINE (BLOCK / 4 + 1)

/// Copies `rows` x 64 elements to local memory, with zeros outside the matrix. Its columns are padded to quads.
INLINE void fetch_block(local float4* block, int rows, global const STORED* first, int stride, int rows_left,
                        int columns_left) {
  const int quad = get_local_id(0) % LANES;
  UNROLLED for (int i = 0; i < rows / QUERY_STEP; ++i) {
    const int row = get_local_id(0) / LANES + i * QUERY_STEP;
    float4 elements = 0.0f;
    if ((row < rows_left) & (4 * quad < columns_left)) elements = LOAD_STORED(first + (row * stride + 4 * quad));
    block[row * LINE + quad] = elements;
  }
}

INLINE float add_dot(float sum, float4 a, float4 b) { return sum + a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; }
INLINE float largest(float4 quad) { return fmax(fmax(quad.x, quad.y), fmax(quad.z, quad.w)); }

KERNEL(AttentionSizes) GIVEN(query), GIVEN(key), GIVEN(value), GIVEN(mask), GIVEN(hidden), GIVEN(scale)) {
  // The queries and then their weights; the keys and then the values; each work-item's share of a row's statistic.
  local float4 narrow_block[TILE_QUERIES * LINE], wide_block[BLOCK * LINE], shares[TILE_QUERIES * LANES / 4];
  int batch = group_index();
  const int first_column = peel(&batch, s.value_tiles) * BLOCK;
  const int first_query = peel(&batch, s.query_tiles) * TILE_QUERIES;
  // A spare group has no queries or keys, and each loop with a barrier runs at least once: PoCL miscompiles the kernel
  // if a barrier may be passed by.
  const int query_count = batch < s.batches ? s.queries - first_query : 0;
  const int key_count = batch < s.batches ? s.keys : 0;
  const int lane = get_local_id(0) % LANES;
  const int row = get_local_id(0) / LANES;
  global const STORED* const queries =
      ELEMENTS(STORED, query) + (row_offset(query_layout, batch) + first_query * s.query_stride);
  global const STORED* const keys = ELEMENTS(STORED, key) + row_offset(key_layout, batch);
  global const STORED* const values = ELEMENTS(STORED, value) + (row_offset(value_layout, batch) + first_column);
  const int mask_offset = row_offset(mask_layout, batch);
  const int hidden_offset = row_offset(hidden_layout, batch);
  const float factor = key_count > 0 ? load_one_real(PASS(scale), 0) : 0.0f;

  float4 sums[QUADS];
  float peaks[QUADS], totals[QUADS];
  UNROLLED for (int i = 0; i < QUADS; ++i) {
    sums[i] = 0.0f;
    peaks[i] = -INFINITY;
    totals[i] = 0.0f;
  }
  const int end = s.causal ? min(key_count, first_query + TILE_QUERIES) : key_count;
  int first_key = 0;
  do {
    float scores[QUADS][4];
    UNROLLED for (int i = 0; i < QUADS * 4; ++i) scores[i / 4][i % 4] = 0.0f;
    int first = 0;
    do {
      fetch_block(narrow_block, TILE_QUERIES, queries + first, s.query_stride, query_count, s.depth - first);
      fetch_block(wide_block, BLOCK, keys + (first_key * s.key_stride + first), s.key_stride, key_count - first_key,
                  s.depth - first);
      BARRIER;
      for (int k = 0; k < min(BLOCK, s.depth - first) / 4; ++k) {
        UNROLLED for (int i = 0; i < QUADS * 4; ++i) {
          scores[i / 4][i % 4] = add_dot(scores[i / 4][i % 4], narrow_block[(row + i / 4 * QUERY_STEP) * LINE + k],
                                         wide_block[(lane + i % 4 * LANES) * LINE + k]);
        }
      }
      BARRIER;
    } while ((first += BLOCK) < s.depth);

    fetch_block(wide_block, BLOCK, values + first_key * s.value_stride, s.value_stride, key_count - first_key,
                result.columns - first_column);
    UNROLLED for (int i = 0; i < QUADS; ++i) {
      const int own_query = min(first_query + row + i * QUERY_STEP, s.queries - 1);
      UNROLLED for (int j = 0; j < 4; ++j) {
        const int own_key = first_key + lane + j * LANES;
        const int at = mask_offset + own_query * s.mask_stride + own_key * mask_layout.column_stride;
        const bool is_seen = own_key < key_count && (!s.causal || own_key <= own_query);
        const float bias = is_seen && !s.causal ? ELEMENTS(float, mask)[at] : 0.0f;
        const int hidden_at = hidden_offset + own_query * s.hidden_stride + own_key * hidden_layout.column_stride;
        const bool is_hidden = s.hides && is_seen && !s.causal && ELEMENTS(float, hidden)[hidden_at] != 0.0f;
        scores[i][j] = !is_seen ? -INFINITY : is_hidden ? bias : scores[i][j] * factor + bias;
      }
      ((local float*)shares)[(row + i * QUERY_STEP) * LANES + lane] =
          largest((float4)(scores[i][0], scores[i][1], scores[i][2], scores[i][3]));
    }
    BARRIER;
    UNROLLED for (int i = 0; i < QUADS; ++i) {
      local const float4* const all = shares + (row + i * QUERY_STEP) * LANES / 4;
      const float peak = fmax(peaks[i], largest(fmax(fmax(all[0], all[1]), fmax(all[2], all[3]))));
      // While all scores are minus infinity, so are their differences from zero.
      const float level = peak == -INFINITY ? 0.0f : peak;
      const float fading = exp(peaks[i] - level);
      peaks[i] = peak;
      sums[i] *= fading;
      totals[i] *= fading;
      UNROLLED for (int j = 0; j < 4; ++j) {
        const float weight = exp(scores[i][j] - level);
        totals[i] += weight;
        ((local float*)(narrow_block + (row + i * QUERY_STEP) * LINE))[lane + j * LANES] = weight;
      }
    }
    BARRIER;
    for (int k = 0; k < (min(BLOCK, key_count - first_key) + 3) / 4; ++k) {
      local const float4* const four = wide_block + 4 * k * LINE + lane;
      UNROLLED for (int i = 0; i < QUADS; ++i) {
        const float4 weights = narrow_block[(row + i * QUERY_STEP) * LINE + k];
        sums[i] = sums[i] + weights.x * four[0] + weights.y * four[LINE] +
                  weights.z * four[2 * LINE] + weights.w * four[3 * LINE];
      }
    }
    BARRIER;
  } while ((first_key += BLOCK) < end);

  UNROLLED for (int i = 0; i < QUADS; ++i) ((local float*)shares)[(row + i * QUERY_STEP) * LANES + lane] = totals[i];
  BARRIER;
  UNROLLED for (int i = 0; i < QUADS; ++i) {
    local const float4* const all = shares + (row + i * QUERY_STEP) * LANES / 4;
    const float total = dot(all[0] + all[1] + all[2] + all[3], (float4)(1.0f));
    sums[i] = total > 0.0f ? sums[i] * (1.0f / total) : (float4)(s.nan_as_zero || s.keys == 0 ? 0.0f : NAN);
  }
  const int column = first_column + 4 * lane;
  const int left = query_count - row;
  if (left > 0 && column < result.columns) {
    const Place place = {batch * s.queries + first_query + row, QUERY_STEP,
                         min(QUADS, (left + QUERY_STEP - 1) / QUERY_STEP), column, min(4, result.columns - column)};
    finish(RESULT, sums, place);
  }
}

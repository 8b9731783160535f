// The three kinds of product that a strip takes with a tile of keys or values. Where the group has pairs, they multiply
// bfloat16 as it is, and round the weights and the slopes to it.

// Keys or values as float32. They are read where they lie, unless their rows would all share a few sets of the cache.
static tn_block tile_of(const strip *self, int index, int64_t first, int64_t count) {
  const tn_heads *heads = operand(self, index);
  char *from = heads->data + first * heads->row_step;
  float *room = index == TN_ATTENTION_KEY ? self->key_rows : self->value_rows;
  if (heads->dtype == TN_F32 && heads->row_step % 1024) return (tn_block){from, heads->row_step, sizeof(float)};
  for (int64_t key = 0; key < count; key++, from += heads->row_step) {
    read_row(room + key * self->group->pitch, from, heads->dtype, width_of(self, index), 1);
  }
  return matrix(room, self->group->pitch);
}

// The same, or where the group has pairs as they lie.
static tn_block factors_of(const strip *self, int index, int64_t first, int64_t count) {
  const tn_heads *heads = operand(self, index);
  return self->group->pairs ? (tn_block){heads->data + first * heads->row_step, heads->row_step, sizeof(uint16_t)}
                            : tile_of(self, index, first, count);
}

// c += a b, where 0 times anything is 0.
static void add_products_carefully(tn_block c, tn_block a, tn_block b, int64_t m, int64_t n, int64_t k) {
  for (int64_t row = 0; row < m; row++) {
    float *restrict sums = (float *)tn_block_at(c, row, 0).data;
    for (int64_t term = 0; term < k; term++) {
      const float left = *(float *)tn_block_at(a, row, term).data, *right = (float *)tn_block_at(b, term, 0).data;
      if (left == 0) continue;
      for (int64_t i = 0; i < n; i++) sums[i] += right[i] == 0 ? 0 : left * right[i];
    }
  }
}

// c = a b, or with `adds` c += a b. b and c are in scratch memory, and n is in whole vectors.
static void multiply(const strip *self, tn_block c, tn_block a, tn_block b, int64_t m, int64_t n, int64_t k,
                     bool adds) {
  if (adds && self->is_careful) return add_products_carefully(c, a, b, m, n, k);
  const tn_gemm_kernels *gemm = &FOR_ISA(tn_gemm_kernels)[TN_F32];
  tn_product product = {m,
                        n,
                        k,
                        a,
                        b,
                        c,
                        .panel_step = gemm->panel_columns * (int64_t)sizeof(float),
                        .prefetch = self->prefetch,
                        .accumulates = adds};
  gemm->by_microtiles(&product);
}

// ---- Pairs ----

// A matrix of words, as panels that lie side by side.
INLINE tn_panels as_panels(const strip *self, tn_block words) {
  return (tn_panels){words.data, words.row_step, self->group->pairs->panel_columns * words.column_step};
}

// The same as multiply, where a has pairs along its rows, and b along its columns.
static void multiply_pairs(const strip *self, tn_block c, tn_block a, tn_block b, int64_t m, int64_t n, int64_t k,
                           bool adds) {
  for (int64_t row = 0; self->prefetch && row < m; row += TN_MICROTILE_ROWS) tn_prefetch_share(self->prefetch);
  self->group->pairs->multiply(&(tn_panel_product){m, n, tn_divide_up(k, 2), a.data, a.row_step, as_panels(self, b),
                                                   c.data, c.row_step, .accumulates = adds});
}

// Its upper half is the nearest bfloat16. Ties are too rare to matter.
INLINE uint32_t rounded(float x) { return tn_bits_f32(x) + 0x8000; }

// Each word has a row's weights for two neighbouring keys.
static tn_block pair_keys(const strip *self, const float *restrict columns, int64_t count) {
  uint32_t *restrict to = (uint32_t *)self->narrowed;
  for (; count >= 2; count -= 2, columns += 2 * STRIP, to += STRIP) {
    for (int row = 0; row < STRIP; row++)
      to[row] = rounded(columns[row]) >> 16 | (rounded(columns[STRIP + row]) & 0xffff0000);
  }
  for (int row = 0; count && row < STRIP; row++) to[row] = rounded(columns[row]) >> 16;
  return matrix(self->narrowed, STRIP);
}

// Each word has a key's weights for two neighbouring rows.
static tn_block pair_rows(const strip *self, const float *restrict columns, int64_t count, float factor) {
  uint16_t *restrict to = (uint16_t *)self->narrowed;
  for (int64_t i = 0; i < count * STRIP; i++) to[i] = (uint16_t)(rounded(columns[i] * factor) >> 16);
  for (int64_t key = 0; self->rows % 2 && key < count; key++) to[key * STRIP + self->rows] = 0;
  return matrix(self->narrowed, STRIP / 2);
}

// ---- The strip's own operands ----

// Lays out the queries, or the result's gradient, for the products. Pairs are not scaled. The rows in float32 are there
// unless a forward pass has pairs.
static void read_factors(const strip *self, int index, float scale) {
  const bool is_query = index == TN_ATTENTION_QUERY, is_backward = operand(self, TN_ATTENTION_GRAD)->data;
  const tn_panel_kernels *pairs = self->group->pairs;
  const int64_t width = width_of(self, index), pitch = self->group->pitch;
  float *rows = is_query ? self->query_rows : self->grad_rows,
        *columns = is_query ? self->query_columns : self->grad_columns;
  if (!pairs || is_backward) read_rows(self, rows, index, width, scale);
  if (!pairs) return to_columns(self, columns, rows, width);
  tn_block gathered = {(char *)self->sum_columns, pitch * (int64_t)sizeof(uint16_t), sizeof(uint16_t)};
  for (int64_t row = 0; row < self->rows; row++) {
    tn_copy_bytes(gathered.data + row * gathered.row_step, row_in(self, index, row), width * gathered.column_step);
  }
  pairs->pack(as_panels(self, matrix(columns, STRIP)), tn_transposed(gathered), TN_BF16, width, self->rows);
  if (!is_backward) return;
  tn_block paired_rows = matrix(is_query ? self->query_pairs : self->grad_pairs, tn_round_up(pitch, TN_WIDEST_PANEL));
  pairs->pack(as_panels(self, paired_rows), gathered, TN_BF16, self->rows, width);
}

// ---- The products ----

// Gives each key a column: its row of `factors` times those of the queries, or of the gradient.
static void multiply_by_strip(const strip *self, float *columns, tn_block factors, int64_t count, int index) {
  const bool is_query = index == TN_ATTENTION_QUERY;
  if (self->lanes < STRIP) clear(columns, count * STRIP);
  (self->group->pairs ? multiply_pairs : multiply)(self, matrix(columns, STRIP), factors,
                                                   matrix(is_query ? self->query_columns : self->grad_columns, STRIP),
                                                   count, self->lanes, width_of(self, index), false);
  if (!self->group->pairs || !is_query) return;
  const float scale = (float)self->group->settings.scale;
  for (int64_t i = 0; i < count * STRIP; i++) columns[i] *= scale;
}

// Adds the keys or the values of a tile, each times its column, to the strip's sums.
static void add_to_strip(const strip *self, int index, int64_t first, int64_t count, tn_block factors,
                         const float *columns) {
  const int64_t width = width_of(self, index);
  const tn_block sums = matrix(self->sum_columns, STRIP);
  if (!self->group->pairs || self->is_careful) {
    if (self->group->pairs) factors = tile_of(self, index, first, count);
    return multiply(self, sums, tn_transposed(factors), matrix(columns, STRIP), width, self->lanes, count, true);
  }
  const tn_block transposed = {(char *)self->key_rows, KEYS * sizeof(uint16_t), sizeof(uint16_t)};
  tn_float_panel_kernels()->bf16.pack(as_panels(self, transposed), tn_transposed(factors), TN_BF16, width, count);
  multiply_pairs(self, sums, transposed, pair_keys(self, columns, count), width, self->lanes, count, true);
}

// Adds the scaled queries, or the gradient, to each key's sums, by its column.
static void add_to_keys(const strip *self, float *sums, const float *columns, int64_t count, int index) {
  const bool is_query = index == TN_ATTENTION_QUERY;
  const int64_t pitch = self->group->pitch, width = tn_round_up(width_of(self, index), LANES);
  if (!self->group->pairs || self->is_careful) {
    return multiply(self, matrix(sums, pitch), matrix(columns, STRIP),
                    matrix(is_query ? self->query_rows : self->grad_rows, pitch), count, width, self->rows, true);
  }
  multiply_pairs(self, matrix(sums, pitch),
                 pair_rows(self, columns, count, is_query ? (float)self->group->settings.scale : 1),
                 matrix(is_query ? self->query_pairs : self->grad_pairs, tn_round_up(pitch, TN_WIDEST_PANEL)), count,
                 width, self->rows, true);
}

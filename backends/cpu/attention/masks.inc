// Which keys a strip sees: by its mask, by the diagonal, and by dropout.

// The keys of a tile from the first to the last that any row sees.
typedef struct {
  int64_t first, count;
  const uint8_t *is_plain;  // for each of them, whether the mask leaves all its scores alone
  uint8_t flags[KEYS];
} tile;

INLINE bool is_all_hidden(const char *row, tn_dtype dtype, int64_t begin, int64_t end) {
  uint8_t bytes = 0;
  uint32_t words = 0;
  if (dtype == TN_BOOL) {
    for (int64_t key = begin; key < end; key++) bytes |= (uint8_t)row[key];
  } else {
    for (int64_t key = begin; key < end; key++) words |= ((const float *)row)[key] != -INFINITY;
  }
  return !bytes && !words;
}

static int64_t mask_reach(const char *row, tn_dtype dtype, int64_t least, int64_t keys) {
  for (int64_t stride = 1024; stride; stride /= 32) {
    while (keys - stride >= least && is_all_hidden(row, dtype, keys - stride, keys)) keys -= stride;
  }
  return keys;
}

INLINE void survey(const char *row, tn_dtype dtype, int64_t count, uint8_t *restrict is_seen,
                   uint8_t *restrict is_plain) {
  if (dtype == TN_BOOL) {
    for (int64_t key = 0; key < count; key++) is_seen[key] |= row[key] != 0, is_plain[key] &= row[key] != 0;
  } else {
    const float *addends = (const float *)row;
    for (int64_t key = 0; key < count; key++)
      is_seen[key] |= addends[key] != -INFINITY, is_plain[key] &= addends[key] == 0;
  }
}

// Returns whether any key is left.
static bool find_tile(tile *keys, const strip *self, int64_t first) {
  const tn_heads *mask = operand(self, TN_ATTENTION_MASK);
  int64_t count = tn_smaller(self->end_key - first, KEYS), skipped = 0;
  if (mask->data) {
    uint8_t is_seen[KEYS] = {0};
    memset(keys->flags, 1, KEYS);
    for (int64_t row = 0; row < self->rows; row++) {
      if (repeats_row(self, TN_ATTENTION_MASK, row)) continue;
      survey(row_in(self, TN_ATTENTION_MASK, row) + first * mask->column_step, mask->dtype, count, is_seen,
             keys->flags);
    }
    if (is_all_hidden((const char *)is_seen, TN_BOOL, 0, KEYS)) return false;
    while (!is_seen[count - 1]) count--;
    while (!is_seen[skipped]) skipped++;
  }
  keys->first = first + skipped;
  keys->count = count - skipped;
  keys->is_plain = mask->data ? keys->flags + skipped : NULL;
  return true;
}

// A key's scores are `key_step` apart from the next one's, and `row_step` from each other.
static void apply_mask(const strip *self, const tile *keys, float *scores, int64_t key_step, int64_t row_step) {
  const tn_heads *mask = operand(self, TN_ATTENTION_MASK);
  if (!keys->is_plain || !memchr(keys->is_plain, 0, (size_t)keys->count)) return;
  const char *rows[STRIP];
  for (int64_t row = 0; row < self->rows; row++) {
    rows[row] = row_in(self, TN_ATTENTION_MASK, row) + keys->first * mask->column_step;
  }
  for (int64_t key = 0; key < keys->count; key++, scores += key_step) {
    if (keys->is_plain[key]) continue;
    for (int64_t row = 0; row < self->rows; row++) {
      float *score = scores + row * row_step;
      float addend = mask->dtype != TN_BOOL ? ((const float *)rows[row])[key] : rows[row][key] ? 0 : -INFINITY;
      *score = addend == -INFINITY ? addend : *score + addend;
    }
  }
}

// For scores in columns.
static void apply_diagonal(const strip *self, const tile *keys, float *scores) {
  int64_t first_hidden = tn_larger(reach_of(self, 0) - keys->first, 0), hidden_rows = 0;
  for (int64_t key = first_hidden; key < keys->count; key++) {
    while (hidden_rows < self->rows && reach_of(self, hidden_rows) <= keys->first + key) hidden_rows++;
    float *column = scores + key * STRIP;
    for (int row = 0; row < STRIP; row++) column[row] = row < (int)hidden_rows ? -INFINITY : column[row];
  }
}

// What dropout multiplies a key's column of weights by.
INLINE void find_gains(const strip *self, int64_t key, float *gains) {
  const tn_attention_group *group = self->group;
  uint32_t bits[STRIP] = {0}, threshold = (uint32_t)group->settings.threshold;
  if (group->heads == 1) {
    for (int row = 0; row < STRIP; row++) bits[row] = seeds_of(self, 0)[group->queries + key];
  } else {
    for (int row = 0; row < self->rows; row++) bits[row] = seeds_of(self, self->heads[row])[group->queries + key];
  }
  float gain = (float)group->settings.gain;
  for (int row = 0; row < STRIP; row++) {
    uint32_t mixed = bits[row] + self->seeds[row];
    for (int round = 0; round < 2; round++) mixed = (mixed ^ mixed >> 16) * tn_dropout_factors[round];
    gains[row] = mixed >= threshold ? gain : 0;
  }
}

// Leaves the scores of a tile in the strip's weights, and returns its keys.
static tn_block find_scores(const strip *self, const tile *keys) {
  tn_block rows = factors_of(self, TN_ATTENTION_KEY, keys->first, keys->count);
  multiply_by_strip(self, self->weights, rows, keys->count, TN_ATTENTION_QUERY);
  apply_mask(self, keys, self->weights, STRIP, 1);
  apply_diagonal(self, keys, self->weights);
  return rows;
}

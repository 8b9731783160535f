// A strip's rows, and moving them to and from scratch memory.

enum { STRIP = TN_STRIP_ROWS, KEYS = TN_TILE_KEYS };

typedef struct {
  const tn_attention_group *group;
  int64_t rows, lanes;  // the rows, in whole vectors
  int64_t end_key;
  int64_t tokens[STRIP], heads[STRIP];
  uint32_t seeds[STRIP];
  tn_prefetch *prefetch;
  bool is_careful;  // it has met infinity or NaN, which must not leak from a hidden place

  // In scratch memory. Rows lie by the group's pitch, and columns are their transposes, by STRIP.
  float *query_rows, *query_columns, *grad_rows, *grad_columns, *sum_columns;
  float *key_rows, *value_rows;
  float *weights, *slopes;                     // a column for each key of a tile
  float *narrowed, *query_pairs, *grad_pairs;  // words of bfloat16, if the group has pairs
} strip;

INLINE const tn_heads *operand(const strip *self, int index) { return &self->group->operands[index]; }

INLINE int64_t width_of(const strip *self, int index) {
  return index % TN_ATTENTION_GRADS <= TN_ATTENTION_KEY ? self->group->width : self->group->value_width;
}

INLINE char *row_in(const strip *self, int index, int64_t row) {
  const tn_heads *heads = operand(self, index);
  return heads->data + self->heads[row] * heads->head_step + self->tokens[row] * heads->row_step;
}

// As a broadcast mask does for the heads of a token.
INLINE bool repeats_row(const strip *self, int index, int64_t row) {
  return row && row_in(self, index, row) == row_in(self, index, row - 1);
}

INLINE const uint32_t *seeds_of(const strip *self, int64_t head) {
  return (const uint32_t *)(operand(self, TN_ATTENTION_SEEDS)->data +
                            head * operand(self, TN_ATTENTION_SEEDS)->head_step);
}

static void find_rows(strip *self, tn_strip_place place) {
  const tn_attention_group *group = self->group = place.group;
  self->rows = tn_smaller(group->queries * group->heads - place.index * STRIP, STRIP);
  self->lanes = tn_round_up(self->rows, LANES);
  int64_t token = place.index * STRIP / group->heads, head = place.index * STRIP % group->heads;
  for (int64_t row = 0; row < self->rows; row++) {
    self->tokens[row] = token;
    self->heads[row] = head;
    if (++head == group->heads) head = 0, token++;
  }
}

// The end of the keys that the diagonal lets a row see.
INLINE int64_t reach_of(const strip *self, int64_t row) {
  return self->tokens[row] + self->group->settings.diagonal + 1;
}

static void start_strip(strip *self, const tn_attention_task *task) {
  const tn_attention_group *group = task->own.group;
  find_rows(self, task->own);
  self->is_careful = false;
  self->end_key = tn_smaller(task->end_key, reach_of(self, self->rows - 1));
  for (int64_t row = 0; operand(self, TN_ATTENTION_SEEDS)->data && row < STRIP; row++) {
    self->seeds[row] = row < self->rows ? seeds_of(self, self->heads[row])[self->tokens[row]] : 0;
  }
  self->weights = task->scratch;
  self->slopes = self->weights + KEYS * STRIP;
  self->query_rows = self->slopes + KEYS * STRIP;
  self->query_columns = self->query_rows + STRIP * group->pitch;
  self->sum_columns = self->query_columns + STRIP * group->pitch;
  self->grad_rows = self->sum_columns + STRIP * group->pitch;
  self->grad_columns = self->grad_rows + STRIP * group->pitch;
  self->key_rows = self->grad_columns + STRIP * group->pitch;
  self->value_rows = self->key_rows + KEYS * group->pitch;
  self->narrowed = self->value_rows + KEYS * group->pitch;
  self->query_pairs = self->narrowed + KEYS * STRIP / 2;
  self->grad_pairs = self->query_pairs + tn_round_up(group->pitch, TN_WIDEST_PANEL) * STRIP / 2;
}

INLINE void clear(float *to, int64_t count) { memset(to, 0, (size_t)count * sizeof(float)); }

// Fills its last vector with zeros.
INLINE void read_row(float *to, const char *from, tn_dtype dtype, int64_t width, float factor) {
  int64_t at = 0;
  for (; at + LANES <= width; at += LANES) *(floats *)(to + at) = load_floats(from, at, dtype) * factor;
  if (at == width) return;
  char rest[VECTOR_BYTES] = {0};
  memcpy(rest, from + at * tn_item_bytes(dtype), (size_t)((width - at) * tn_item_bytes(dtype)));
  *(floats *)(to + at) = load_floats(rest, 0, dtype) * factor;
}

static void read_rows(const strip *self, float *to, int index, int64_t width, float factor) {
  for (int64_t row = 0; row < self->rows; row++, to += self->group->pitch) {
    read_row(to, row_in(self, index, row), operand(self, index)->dtype, width, factor);
  }
}

// It may change `from`.
INLINE void write_row(char *to, tn_dtype dtype, float *from, int64_t width, float factor) {
  float *scaled = dtype == TN_F32 ? (float *)to : from;
  INDEPENDENT
  for (int64_t at = 0; at < width; at++) scaled[at] = from[at] * factor;
  if (dtype != TN_F32) FOR_ISA(tn_cast_kernels)[TN_F32][dtype](width, to, from, NULL, NULL);
}

INLINE tn_block matrix(const float *data, int64_t pitch) {
  return (tn_block){(char *)data, pitch * (int64_t)sizeof(float), sizeof(float)};
}

static void transpose(tn_block to, tn_block from, int64_t rows, int64_t columns) {
  from = tn_transposed(from);
  FOR_ISA(tn_copy_kernels).by_item_bytes[sizeof(float)](&to, &from, rows, columns);
}

static void to_columns(const strip *self, float *columns, const float *rows, int64_t width) {
  if (self->rows < STRIP) clear(columns, width * STRIP);
  transpose(matrix(columns, STRIP), matrix(rows, self->group->pitch), width, self->rows);
}

static void to_rows(const strip *self, float *rows, const float *columns, int64_t width) {
  transpose(matrix(rows, self->group->pitch), matrix(columns, STRIP), self->rows, width);
}

INLINE bool are_finite(const float *x, int64_t count) { return isfinite(sum_of(x, count)); }

// For an x that is not far above 0. It gives 0 short of the subnormals, which would slow the products.
INLINE float fading_exp(float x) {
  float n, rest = tn_split_exp_f32(x, &n), scale = tn_two_to_f32(n);
  return x < -70 ? 0 : tn_multiply_add_f32(rest, scale, scale);
}

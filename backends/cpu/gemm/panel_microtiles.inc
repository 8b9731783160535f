// The microkernel of panel_kernel.h, and its loops. The file that includes this has defined the vector `sums`, and for
// each `form` of its kernels: load_panel(form, row, vector), add_step(form, sums, word, loaded) and unit_of(form), the
// bytes that a column has in a row of a panel. Where it defines NARROWS as 1, it has store_narrowed too.
#ifndef NARROWS
#define NARROWS 0
#endif

enum {
  ROWS = TN_MICROTILE_ROWS,
  VECTORS = VECTOR_REGISTERS == 32 ? 4 : 2,
  PANEL = VECTORS * LANES,
  ROUND = 8,  // steps between prefetches
  AHEAD_LINES = 2,
};

#define EACH(index, count) TN_UNROLL for (int index = 0; index < (count); index++)

typedef struct {
  const char *next, *end_of_run;
  int64_t runs, run_bytes, run_step;
  int64_t share;  // of lines, for each round
} lookahead;

typedef struct {
  int64_t rows, vectors, steps;
  const char *a, *b;
  char *c;
  int64_t a_step, b_step, c_step;
  bool accumulates;
  const int32_t *row_addends;
  lookahead ahead;
  tn_block narrow_c;
} microtile;

INLINE void fetch_share(lookahead *self) {
  for (int64_t left = self->share; left; left--) {
    __builtin_prefetch(self->next, 0, 2);
    if (__builtin_expect((self->next += TN_CACHE_LINE) < self->end_of_run, true)) continue;
    self->end_of_run += self->run_step;
    self->next = self->end_of_run - self->run_bytes;
    if (--self->runs) continue;
    self->share = 0;
    return;
  }
}

// Two pointers reach six rows within x86's addressing modes, if the compiler is kept from working out an address for
// each.
typedef struct {
  const char *a, *a_lower, *b;
  int64_t a_step;
} cursor;

INLINE void advance(const int form, const int rows, const int vectors, const int steps, sums (*tile)[VECTORS],
                    cursor *at, int64_t b_step) {
  __asm__("" : "+r"(at->a), "+r"(at->a_lower), "+r"(at->b), "+r"(at->a_step));
  EACH(step, steps) {
    words loaded[VECTORS];
    EACH(i, vectors) loaded[i] = load_panel(form, at->b + step * b_step, i);
    EACH(row, rows) {
      const char *a = (row < 3 ? at->a : at->a_lower) + row % 3 * at->a_step + step * TN_WORD_BYTES;
      const words word = spread(a);
      EACH(i, vectors) tile[row][i] = add_step(form, tile[row][i], word, loaded[i]);
    }
  }
  at->a += steps * TN_WORD_BYTES;
  at->a_lower += steps * TN_WORD_BYTES;
  at->b += steps * b_step;
}

// `rows` and `vectors` are constants where it is inlined, so the sums stay in registers.
INLINE void multiply_microtile_of(const int form, const int rows, const int vectors, microtile *self) {
  sums tile[ROWS][VECTORS];
  const bool narrows = NARROWS && self->narrow_c.data;
  EACH(row, rows) EACH(i, vectors) {
    if (narrows) __builtin_prefetch(self->narrow_c.data + row * self->narrow_c.row_step + i * VECTOR_BYTES / 2, 1);
    if (!narrows) __builtin_prefetch(self->c + row * self->c_step + i * VECTOR_BYTES, 1);
    tile[row][i] = (sums){0};
  }
  cursor at = {self->a, self->a + (rows > 3 ? 3 * self->a_step : 0), self->b, self->a_step};
  const int64_t b_step = self->b_step;
  int64_t left = self->steps;
  if (rows >= ROWS - 1 && vectors == VECTORS && b_step == PANEL * unit_of(form)) {
    for (; left >= ROUND; left -= ROUND) {
      fetch_share(&self->ahead);
      advance(form, rows, vectors, ROUND, tile, &at, PANEL * unit_of(form));
    }
  }
  for (; left; left--) {
    if (left % ROUND == 0) fetch_share(&self->ahead);
    advance(form, rows, vectors, 1, tile, &at, b_step);
  }
  char *const c = self->c;
  const int64_t c_step = self->c_step;
  if (HAS_ROW_ADDENDS && self->row_addends) EACH(row, rows) EACH(i, vectors) {
      tile[row][i] += (sums)spread((const char *)(self->row_addends + row));
    }
  if (self->accumulates) EACH(row, rows) EACH(i, vectors) tile[row][i] += ((const sums *)(c + row * c_step))[i];
#if NARROWS
  const tn_block halves = self->narrow_c;
  if (narrows) EACH(row, rows) EACH(i, vectors) store_narrowed(halves.data + row * halves.row_step, i, tile[row][i]);
#endif
  if (!narrows) EACH(row, rows) EACH(i, vectors)((sums *)(c + row * c_step))[i] = tile[row][i];
}

INLINE void multiply_microtile(const int form, microtile *self) {
#define CASE(rows, vectors) \
  case (rows) * 4 + (vectors): return multiply_microtile_of(form, rows, vectors, self);
#if VECTOR_REGISTERS == 32
#define CASES(rows) CASE(rows, 1) CASE(rows, 2) CASE(rows, 3) CASE(rows, 4)
#else
#define CASES(rows) CASE(rows, 1) CASE(rows, 2)
#endif
  switch (self->rows * 4 + self->vectors) {
    CASES(1) CASES(2) CASES(3) CASES(4) CASES(5) CASES(6) default : __builtin_unreachable();
  }
}

typedef void microkernel(microtile *self);

// For columns that do not fill their last vector.
static void multiply_ragged(microkernel *kernel, microtile *self, int64_t columns) {
  alignas(TN_CACHE_LINE) sums spare[ROWS][VECTORS];
  char *const c = self->c;
  const int64_t c_step = self->c_step, bytes = columns * TN_WORD_BYTES;
  for (int64_t row = 0; self->accumulates && row < self->rows; row++) {
    spare[row][self->vectors - 1] = (sums){0};
    tn_copy_bytes((char *)spare[row], c + row * c_step, bytes);
  }
  self->c = (char *)spare;
  self->c_step = sizeof spare[0];
  kernel(self);
  self->c_step = c_step;
  for (int64_t row = 0; row < self->rows; row++) tn_copy_bytes(c + row * c_step, (char *)spare[row], bytes);
}

static lookahead lookahead_for(const tn_panel_product *product) {
  const tn_runs *runs = &product->ahead;
  const int64_t rounds = tn_divide_up(product->m, ROWS) * tn_divide_up(product->n, PANEL) * (product->steps / ROUND);
  if (!runs->runs || !rounds) return (lookahead){0};
  const bool is_aligned = ((intptr_t)runs->start | runs->run_step) % TN_CACHE_LINE == 0;
  const int64_t bytes = runs->run_bytes + (is_aligned ? 0 : TN_CACHE_LINE - 1);
  const int64_t share = tn_divide_up(runs->runs * tn_divide_up(bytes, TN_CACHE_LINE), rounds);
  return (lookahead){runs->start, runs->start + bytes, runs->runs, bytes, runs->run_step, share};
}

// A few rows of a meet all the panels, so c is written in runs.
static void multiply_panels(microkernel *kernel, const tn_panel_product *product) {
  microtile self = {.steps = product->steps,
                    .a_step = product->a_step,
                    .b_step = product->b.row_step,
                    .c_step = product->c_step,
                    .accumulates = product->accumulates,
                    .ahead = lookahead_for(product)};
  for (int64_t row = 0; row < product->m; row += self.rows) {
    // A microtile of few rows cannot hide the latency of its sums, so the last ones share the rows evenly.
    const int64_t left = product->m - row;
    self.rows = left <= ROWS ? left : left <= 2 * ROWS ? (left + 1) / 2 : left == 2 * ROWS + 1 ? ROWS - 1 : ROWS;
    self.a = product->a + row * product->a_step;
    self.b = product->b.data;
    self.row_addends = product->row_addends ? product->row_addends + row : NULL;
    // The start of each of the next rows, after which the processor follows them by itself
    for (int64_t next = self.rows; next < tn_smaller(self.rows + ROWS, left); next++) {
      EACH(line, AHEAD_LINES) __builtin_prefetch(self.a + next * self.a_step + line * TN_CACHE_LINE, 0, 2);
    }
    for (int64_t column = 0; column < product->n; column += PANEL, self.b += product->b.panel_step) {
      const int64_t columns = tn_smaller(product->n - column, PANEL);
      self.vectors = (columns + LANES - 1) / LANES;
      self.c = product->c + row * product->c_step + column * TN_WORD_BYTES;
      if (NARROWS && product->narrow_c.data) self.narrow_c = tn_block_at(product->narrow_c, row, column);
      columns % LANES ? multiply_ragged(kernel, &self, columns) : kernel(&self);
    }
  }
}

// Defines multiply_NAME for a tn_panel_kernels.
#define DEFINE_MULTIPLY(name, form)                                                 \
  static void microtile_##name(microtile *self) { multiply_microtile(form, self); } \
  static void multiply_##name(const tn_panel_product *product) { multiply_panels(microtile_##name, product); }

// The matrix microkernels for one type.

#define LANES ((int64_t)(VECTOR_BYTES / sizeof(ITEM)))
#define PANEL (MICROTILE_VECTORS * LANES)
#define HAS_COMPLEX ((ITEM)0.5 != 0)
#define VECTOR TYPED(vector)
typedef VECTOR_OF(ITEM, VECTOR_BYTES) VECTOR;

#include "backends/cpu/gemm/gemm_epilogue.inc"
#include "backends/cpu/gemm/gemm_thin.inc"

// Where the sums of a microtile go: each vector to a row and an offset within it.
typedef struct {
  char *rows[MICROTILE_ROWS];
  int64_t offsets[MICROTILE_VECTORS];
} TYPED(target);

// The compiler's own choice of form for a fused operation costs it moves between registers.
INLINE void TYPED(add_product)(VECTOR *sum, ITEM a, VECTOR b) {
  VECTOR own = *sum;
#ifdef __FMA__
  if (HAS_COMPLEX && sizeof a == 4)
    __asm__ volatile("vfmadd231ps %2, %1, %0" : "+v"(own) : "v"(a - (VECTOR){0}), "v"(b));
  if (HAS_COMPLEX && sizeof a == 8)
    __asm__ volatile("vfmadd231pd %2, %1, %0" : "+v"(own) : "v"(a - (VECTOR){0}), "v"(b));
  if (!HAS_COMPLEX)
#endif
  {
    own += a * b;
    SETTLE(own);
  }
  *sum = own;
}

// Takes `times` steps along k, and moves the operands on. Two pointers reach six rows within x86's addressing modes,
// if the compiler is kept from working out an address for each.
INLINE void TYPED(advance)(const int rows, const int vectors, const int times, VECTOR (*sums)[MICROTILE_VECTORS],
                           microtile_operands *at) {
  __asm__("" : "+r"(at->a), "+r"(at->a_lower), "+r"(at->b), "+r"(at->row_offsets[1]), "+r"(at->row_offsets[2]));
  TN_UNROLL
  for (int time = 0; time < times; time++) {
    VECTOR from_b[MICROTILE_VECTORS];
    TN_UNROLL
    for (int vector = 0; vector < vectors; vector++)
      from_b[vector] = ((const VECTOR *)(at->b + time * at->b_step))[vector];
    TN_UNROLL
    for (int row = 0; row < rows; row++) {
      const char *a = (row < 3 ? at->a : at->a_lower) + at->row_offsets[row % 3];
      const ITEM from_a = *(const ITEM *)(a + time * at->a_step);
      TN_UNROLL
      for (int vector = 0; vector < vectors; vector++) TYPED(add_product)(&sums[row][vector], from_a, from_b[vector]);
    }
  }
  at->a += times * at->a_step;
  at->a_lower += times * at->a_step;
  at->b += times * at->b_step;
}

// The microkernel. `rows` and `vectors` are constants where it is inlined, so the sums stay in registers.
// Unless it is direct, it leaves the bare sums in `spare`.
INLINE void TYPED(microtile)(const int rows, const int vectors, const tn_product *product, const char *a, const char *b,
                             const TYPED(target) * c, bool is_direct, ITEM (*spare)[PANEL]) {
  VECTOR sums[MICROTILE_ROWS][MICROTILE_VECTORS];
  TN_UNROLL
  for (int row = 0; row < rows; row++) {
    TN_UNROLL
    for (int vector = 0; vector < vectors; vector++) {
      if (vector == 0 || vector == vectors - 1) __builtin_prefetch(c->rows[row] + c->offsets[vector], 1);
      sums[row][vector] = (VECTOR){0};
    }
  }
  const int64_t item = sizeof(ITEM), row_step = product->a.row_step;
  microtile_operands at = {a,
                           a + (rows > 3 ? 3 * row_step : 0),
                           b,
                           {0, row_step, 2 * row_step},
                           product->a.column_step,
                           product->b.row_step};
  int64_t left = product->k;
  // The usual steps are constants in loops of their own, which have fewer instructions. That matters most on a core
  // that another thread shares.
  if (HAS_COMPLEX && rows == MICROTILE_ROWS && vectors == MICROTILE_VECTORS && at.b_step == PANEL * item) {
    if (at.a_step == item) {
      at.a_step = item, at.b_step = PANEL * item;
      for (; left >= 4; left -= 4) TYPED(advance)(rows, vectors, 4, sums, &at);
    } else if (at.a_step == MICROTILE_ROWS * item) {
      at.a_step = MICROTILE_ROWS * item, at.b_step = PANEL * item;
      for (; left >= 4; left -= 4) TYPED(advance)(rows, vectors, 4, sums, &at);
    }
  }
  _Pragma("GCC unroll 2") for (; left; left--) TYPED(advance)(rows, vectors, 1, sums, &at);
#define EACH_SUM \
  TN_UNROLL for (int row = 0; row < rows; row++) TN_UNROLL for (int vector = 0; vector < vectors; vector++)
#define IN_C (*(VECTOR *)(c->rows[row] + c->offsets[vector]))
  if (!is_direct) {
    EACH_SUM((VECTOR *)spare[row])[vector] = sums[row][vector];
    return;
  }
  if (product->alpha) {
    ITEM alpha = *(const ITEM *)product->alpha;
    EACH_SUM sums[row][vector] *= alpha;
  }
  if (product->accumulates) {
    ITEM beta = product->beta ? *(const ITEM *)product->beta : 1;
    EACH_SUM sums[row][vector] += beta * IN_C;
  }
  EACH_SUM IN_C = sums[row][vector];
#undef EACH_SUM
#undef IN_C
}

// On its own, it has registers enough for its addresses.
__attribute__((noinline)) static void TYPED(whole_microtile)(const tn_product *product, const char *a, const char *b,
                                                             const TYPED(target) * c, bool is_direct,
                                                             ITEM (*spare)[PANEL]) {
  TYPED(microtile)(MICROTILE_ROWS, MICROTILE_VECTORS, product, a, b, c, is_direct, spare);
}

// A few rows of a stay in L1 while all of b's panels pass by, so c is written in runs.
INLINE void TYPED(row_of_microtiles)(const int rows, const tn_product *product, int64_t first_row) {
  alignas(TN_CACHE_LINE) ITEM spare[MICROTILE_ROWS][PANEL];
  const char *a = product->a.data + first_row * product->a.row_step, *b = product->b.data;
  const bool scales_by_reals =
      !TYPED(is_imaginary)(product, product->alpha) && !TYPED(is_imaginary)(product, product->beta);
  TYPED(target) c;
  TN_UNROLL
  for (int row = 0; row < rows; row++) c.rows[row] = TYPED(row_of_c)(product, first_row + row);
  // The next rows of a are fetched meanwhile, or their first microtile would wait for them.
  const bool fetches =
      product->n > 2 * PANEL && product->a.column_step == sizeof(ITEM) && first_row + rows < product->m;
  const char *ahead = a + rows * product->a.row_step, *end = ahead + (fetches ? product->k * (int64_t)sizeof(ITEM) : 0);
  for (int64_t column = 0; column < product->n; column += PANEL, b += product->panel_step) {
    for (int line = 0; line < 2 && ahead < end; line++, ahead += TN_CACHE_LINE) {
      TN_UNROLL
      for (int row = 0; row < rows; row++) __builtin_prefetch(ahead + row * product->a.row_step, 0, 2);
    }
    int64_t columns = tn_smaller(product->n - column, PANEL);
    if (product->prefetch) tn_prefetch_share(product->prefetch);
    bool is_direct = scales_by_reals && columns % LANES == 0;
    TN_UNROLL
    for (int vector = 0; vector < MICROTILE_VECTORS; vector++) {
      int64_t first = column + vector * LANES;
      c.offsets[vector] = first * (int64_t)sizeof(ITEM);
      if (!product->c_columns || first >= product->n) continue;
      c.offsets[vector] = product->c_columns[first];
      is_direct = is_direct && TYPED(are_adjacent)(product->c_columns + first, LANES);
    }
    TN_UNROLL
    for (int vectors = MICROTILE_VECTORS; vectors; vectors--) {
      bool needs_them = vectors == 1 || columns > (vectors - 1) * LANES;
      if (!needs_them || columns > vectors * LANES) continue;
      if (rows == MICROTILE_ROWS && vectors == MICROTILE_VECTORS) {
        TYPED(whole_microtile)(product, a, b, &c, is_direct, spare);
      } else {
        TYPED(microtile)(rows, vectors, product, a, b, &c, is_direct, spare);
      }
    }
    if (!is_direct) TYPED(finish)(product, c.rows, rows, column, spare, columns);
  }
}

static void TYPED(by_microtiles)(const tn_product *product) {
  for (int64_t row = 0, height; row < product->m; row += height) {
    // A microtile of one or two rows cannot hide the latency of its sums, so the last two share the rows evenly.
    int64_t left = product->m - row;
    height = left <= MICROTILE_ROWS ? left : left < MICROTILE_ROWS + 4 ? (left + 1) / 2 : MICROTILE_ROWS;
    TN_UNROLL
    for (int rows = 1; rows <= MICROTILE_ROWS; rows++) {
      if (height == rows) TYPED(row_of_microtiles)(rows, product, row);
    }
  }
}

static void TYPED(pack)(void *panels, const tn_block *b, int64_t k, int64_t n) {
  enum { ROWS_AHEAD = 8 };
  for (int64_t row = 0; row < k; row++) {
    const ITEM *from = (const ITEM *)(b->data + row * b->row_step);
    ITEM *to = (ITEM *)panels + row * PANEL;
    int64_t left = n;
    for (; left >= PANEL; left -= PANEL, from += PANEL, to += k * PANEL) {
      __builtin_prefetch((const char *)from + ROWS_AHEAD * b->row_step, 0, 2);
      TN_UNROLL
      for (int vector = 0; vector < MICROTILE_VECTORS; vector++)
        ((VECTOR *)to)[vector] = ((const VECTOR *)from)[vector];
    }
    if (!left) continue;
    TN_UNROLL
    for (int vector = 0; vector < MICROTILE_VECTORS; vector++) ((VECTOR *)to)[vector] = (VECTOR){0};
    memcpy(to, from, (size_t)left * sizeof(ITEM));
  }
}

// A row of complex a is a real row of pairs (re, im). Against it, each element of b becomes [re im; -im re].
__attribute__((unused)) static void TYPED(pack_complex)(void *panels, const tn_block *b, int64_t k, int64_t n,
                                                        bool conjugate_a, bool conjugate_b) {
  ITEM a_sign = conjugate_a ? -1 : 1, b_sign = conjugate_b ? -1 : 1, *to = panels;
  for (int64_t first = 0; first < n; first += PANEL / 2) {
    int64_t columns = tn_smaller(PANEL / 2, n - first);
    for (int64_t row = 0; row < k; row++, to += 2 * PANEL) {
      if (columns < PANEL / 2) memset(to, 0, 2 * PANEL * sizeof(ITEM));
      for (int64_t column = 0; column < columns; column++) {
        const ITEM *from = (const ITEM *)tn_block_at(*b, row, first + column).data;
        ITEM real = from[0], imaginary = b_sign * from[1];
        to[2 * column] = real;
        to[2 * column + 1] = imaginary;
        to[PANEL + 2 * column] = -a_sign * imaginary;
        to[PANEL + 2 * column + 1] = a_sign * real;
      }
    }
  }
}

#undef LANES
#undef PANEL
#undef HAS_COMPLEX
#undef VECTOR
#undef ITEM
#undef SUFFIX
#undef EACH_PAIR

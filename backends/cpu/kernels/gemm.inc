// The matrix microkernels for one type.

#define LANES ((int64_t)(VECTOR_BYTES / sizeof(ITEM)))
#define PANEL (TILE_VECTORS * LANES)
#define VECTOR TYPED(vector)
typedef VECTOR_OF(ITEM, VECTOR_BYTES) VECTOR;

// The microkernel. `rows` and `vectors` are constants where it is inlined, so the sums stay in registers.
INLINE void TYPED(tile)(const int rows, const int vectors, const tn_product *product, const char *a, const char *b,
                        char *c, int64_t c_step, bool accumulates) {
  const int64_t a_row_step = product->a.row_step, a_column_step = product->a.column_step, b_step = product->b.row_step;
  VECTOR sums[TILE_ROWS][TILE_VECTORS];
  TN_UNROLL
  for (int row = 0; row < rows; row++) {
    __builtin_prefetch(c + row * c_step, 1);
    TN_UNROLL
    for (int vector = 0; vector < vectors; vector++) sums[row][vector] = (VECTOR){0};
  }
  // Two pointers and one step reach six rows within x86's addressing modes.
  const char *a_lower = a + (rows > 3 ? 3 * a_row_step : 0);
  _Pragma("GCC unroll 4") for (int64_t left = product->k; left;
                               left--, a += a_column_step, a_lower += a_column_step, b += b_step) {
    __asm__("" : "+r"(a), "+r"(a_lower));
    VECTOR from_b[TILE_VECTORS];
    TN_UNROLL
    for (int vector = 0; vector < vectors; vector++) from_b[vector] = ((const VECTOR *)b)[vector];
    TN_UNROLL
    for (int row = 0; row < rows; row++) {
      ITEM from_a = *(const ITEM *)((row < 3 ? a : a_lower) + row % 3 * a_row_step);
      TN_UNROLL
      for (int vector = 0; vector < vectors; vector++) {
        VECTOR sum = sums[row][vector] + from_a * from_b[vector];
        SETTLE(sum);
        sums[row][vector] = sum;
      }
    }
  }
  TN_UNROLL
  for (int row = 0; row < rows; row++) {
    VECTOR *line = (VECTOR *)(c + row * c_step);
    TN_UNROLL
    for (int vector = 0; vector < vectors; vector++) {
      if (accumulates) sums[row][vector] += line[vector];
      line[vector] = sums[row][vector];
    }
  }
}

// The last panel, where it is narrower than the others.
INLINE void TYPED(narrow_tile)(const int rows, int64_t columns, const tn_product *product, const char *a, const char *b,
                               char *c) {
  alignas(TN_CACHE_LINE) ITEM spare[TILE_ROWS][PANEL];
  bool is_whole = columns % LANES == 0, accumulates = is_whole && product->accumulates;
  char *target = is_whole ? c : (char *)spare;
  int64_t step = is_whole ? product->c.row_step : (int64_t)sizeof spare[0];
  TN_UNROLL
  for (int vectors = 1; vectors <= TILE_VECTORS; vectors++) {
    // The first and last cases are open-ended, so that the compiler sees that one of them always fills `spare`.
    bool needs_them = vectors == 1 || columns > (vectors - 1) * LANES;
    bool fits = vectors == TILE_VECTORS || columns <= vectors * LANES;
    if (needs_them && fits) TYPED(tile)(rows, vectors, product, a, b, target, step, accumulates);
  }
  for (int row = 0; !is_whole && row < rows; row++) {
    ITEM *line = (ITEM *)(c + row * product->c.row_step);
    for (int64_t column = 0; column < columns; column++) {
      line[column] = product->accumulates ? line[column] + spare[row][column] : spare[row][column];
    }
  }
}

// A few rows of a stay in L1 while all of b's panels pass by, so c is written in runs.
INLINE void TYPED(row_of_tiles)(const int rows, const tn_product *product, int64_t first_row) {
  const char *a = product->a.data + first_row * product->a.row_step, *b = product->b.data;
  char *c = product->c.data + first_row * product->c.row_step;
  int64_t columns = product->n;
  for (; columns >= PANEL; columns -= PANEL, b += product->panel_step, c += PANEL * sizeof(ITEM)) {
    TYPED(tile)(rows, TILE_VECTORS, product, a, b, c, product->c.row_step, product->accumulates);
  }
  if (columns) TYPED(narrow_tile)(rows, columns, product, a, b, c);
}

static void TYPED(by_tiles)(const tn_product *product) {
  for (int64_t row = 0, height; row < product->m; row += height) {
    // A tile of one or two rows cannot hide the latency of its sums, so the last two share the rows evenly.
    int64_t left = product->m - row;
    height = left <= TILE_ROWS ? left : left < TILE_ROWS + 4 ? (left + 1) / 2 : TILE_ROWS;
    TN_UNROLL
    for (int rows = 1; rows <= TILE_ROWS; rows++) {
      if (height == rows) TYPED(row_of_tiles)(rows, product, row);
    }
  }
}

// One row of a times `columns` columns of b.
INLINE void TYPED(dots)(const int columns, const tn_product *product, const ITEM *a, const char *b, ITEM *c) {
  VECTOR sums[4][2] = {0};
  int64_t k = 0;
  for (; k + 2 * LANES <= product->k; k += 2 * LANES) {
    TN_UNROLL
    for (int column = 0; column < columns; column++) {
      const VECTOR *from_b = (const VECTOR *)((const ITEM *)(b + column * product->b.column_step) + k);
      sums[column][0] += ((const VECTOR *)(a + k))[0] * from_b[0];
      sums[column][1] += ((const VECTOR *)(a + k))[1] * from_b[1];
    }
  }
  TN_UNROLL
  for (int column = 0; column < columns; column++) {
    VECTOR lanes = sums[column][0] + sums[column][1];
    ITEM even = 0, odd = 0;
    TN_UNROLL
    for (int lane = 0; lane < LANES; lane += 2) even += lanes[lane], odd += lanes[lane + 1];
    const ITEM *from_b = (const ITEM *)(b + column * product->b.column_step);
    for (int64_t rest = k; rest < product->k; rest++) even += a[rest] * from_b[rest];
    c[column] = product->accumulates ? c[column] + (even + odd) : even + odd;
  }
}

static void TYPED(by_dots)(const tn_product *product) {
  for (int64_t column = 0, width; column < product->n; column += width) {
    width = product->n - column >= 4 ? 4 : 1;
    for (int64_t row = 0; row < product->m; row++) {
      const ITEM *a = (const ITEM *)tn_block_at(product->a, row, 0).data;
      const char *b = tn_block_at(product->b, 0, column).data;
      ITEM *c = (ITEM *)(product->c.data + row * product->c.row_step) + column;
      if (width == 4) {
        TYPED(dots)(4, product, a, b, c);
      } else {
        TYPED(dots)(1, product, a, b, c);
      }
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
      for (int vector = 0; vector < TILE_VECTORS; vector++) ((VECTOR *)to)[vector] = ((const VECTOR *)from)[vector];
    }
    if (!left) continue;
    TN_UNROLL
    for (int vector = 0; vector < TILE_VECTORS; vector++) ((VECTOR *)to)[vector] = (VECTOR){0};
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
#undef VECTOR
#undef ITEM
#undef SUFFIX

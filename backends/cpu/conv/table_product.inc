// The product through tables, for one type and one meaning of ADD_TERM(sum, address in x, vector, the panel's vector).

INLINE void PRODUCT(fetch)(const int rows, const int vectors, tn_listed_rows listed, int64_t first_row, int64_t count) {
  EACH_ROW {
    const VECTOR *first = (const VECTOR *)(listed.data + listed.offsets[OWN_ROW]);
    EACH_VECTOR if (vector * VECTOR_BYTES % TN_CACHE_LINE == 0) __builtin_prefetch(first + vector);
  }
}

INLINE void PRODUCT(tile)(const int rows, const int vectors, const tn_table_product *product, int64_t first_row,
                          int64_t count, const char *ahead, int64_t ahead_step) {
  const tn_conv_epilogue *epilogue = product->epilogue;
  if (epilogue) PRODUCT(fetch)(rows, vectors, epilogue->y, first_row, count);
  if (epilogue && epilogue->residual.data) PRODUCT(fetch)(rows, vectors, epilogue->residual, first_row, count);
  const char *x[TN_TILE_ROWS], *panel = product->panel;
  VECTOR sums[TN_TILE_ROWS][TILE_VECTORS];
  EACH_ROW {
    x[row] = product->x + product->rows[OWN_ROW];
    __asm__("" : "+r"(x[row]));
    EACH_VECTOR sums[row][vector] = (VECTOR){0};
  }
  const int64_t *term = product->terms, *end = term + product->term_count, step = product->step;
  do {
    VECTOR from_panel[TILE_VECTORS];
    EACH_VECTOR from_panel[vector] = ((const VECTOR *)panel)[vector];
    __builtin_prefetch(ahead, 0, 2);
    EACH_ROW EACH_VECTOR {
      VECTOR sum = ADD_TERM(sums[row][vector], x[row] + *term, vector, from_panel[vector]);
      SETTLE(sum);
      sums[row][vector] = sum;
    }
  } while (panel += step, ahead += ahead_step, ++term < end);
  char *kept = product->sums;
  if (product->accumulates) EACH_ROW EACH_VECTOR sums[row][vector] += ((const VECTOR *)(kept + OWN_ROW * step))[vector];
  if (epilogue) return TYPED(finish)(rows, vectors, sums, epilogue, first_row, count, 0);
  EACH_ROW {
    if (row >= count) break;
    EACH_VECTOR((VECTOR *)(kept + (first_row + row) * step))[vector] = sums[row][vector];
  }
}

// Tiles of two heights leave at most one row idle, from 3 rows up.
INLINE void PRODUCT(column_of_tiles)(const int vectors, const tn_table_product *product) {
  enum { SHORT_ROWS = 4 };
  const int64_t rows = product->row_count, turns = tn_divide_up(rows, TN_TILE_ROWS) * product->term_count;
  const int64_t ahead_step = product->ahead ? tn_smaller(tn_divide_up(product->ahead_bytes, turns), TN_CACHE_LINE) : 0;
  const int64_t ahead_each = ahead_step * product->term_count;
  const char *ahead = product->ahead ?: product->panel;
  int64_t row = 0;
  for (; rows - row > SHORT_ROWS && (rows - row <= TN_TILE_ROWS || rows - row > SHORT_ROWS + SHORT_ROWS);
       row += TN_TILE_ROWS, ahead += ahead_each) {
    PRODUCT(tile)(TN_TILE_ROWS, vectors, product, row, tn_larger(rows - row, TN_TILE_ROWS - 1), ahead, ahead_step);
  }
  for (; row < rows; row += SHORT_ROWS, ahead += ahead_each) {
    PRODUCT(tile)(SHORT_ROWS, vectors, product, row, rows - row, ahead, ahead_step);
  }
}

static void PRODUCT(multiply)(const tn_table_product *product) {
  const int64_t needed = tn_divide_up(product->columns, VECTOR_BYTES / sizeof(ITEM));
  TN_UNROLL
  for (int vectors = 1; vectors <= TILE_VECTORS; vectors++) {
    if (vectors == needed) PRODUCT(column_of_tiles)(vectors, product);
  }
}

#undef PRODUCT
#undef ADD_TERM

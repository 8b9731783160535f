// Depthwise convolution, for one type. A tile is a few windows of one line. They share the positions that they reach,
// so each is loaded once for all the `taps` of a line of the filter. With 1 for those, a tile is any windows.

#define POSITIONS ((TN_DEPTHWISE_ROWS - 1) * stride + taps)

// `x` has the addresses of those positions, for each line of the filter.
INLINE void TYPED(depthwise_tile)(const int taps, const int stride, const int vectors, const tn_table_product *product,
                                  const char **x, int64_t first_row, int64_t count, int64_t at) {
  const int rows = TN_DEPTHWISE_ROWS;
  const int64_t step = product->step;
  const char *panel = product->panel + at;
  VECTOR sums[TN_DEPTHWISE_ROWS][TILE_VECTORS], weights[TN_DEPTHWISE_ROWS][TILE_VECTORS];
  EACH_ROW EACH_VECTOR sums[row][vector] = (VECTOR){0};
  int64_t left = product->term_count;
  do {
    TN_UNROLL
    for (int tap = 0; tap < taps; tap++, panel += step) {
      EACH_VECTOR weights[tap][vector] = ((const VECTOR *)panel)[vector];
    }
    TN_UNROLL
    for (int position = 0; position < POSITIONS; position++, x++) EACH_VECTOR {
        VECTOR own = ((const VECTOR *)(*x + at))[vector];
        SETTLE(own);
        EACH_ROW {
          const int tap = position - row * stride;
          if (tap < 0 || tap >= taps) continue;
          VECTOR sum = sums[row][vector] + own * weights[tap][vector];
          SETTLE(sum);
          sums[row][vector] = sum;
        }
      }
  } while (left -= taps);
  TYPED(finish)(rows, vectors, sums, product->epilogue, first_row, count, at);
}

// The tile goes through all the columns, so that x and y are met in the order in which they lie.
INLINE void TYPED(depthwise_tiles)(const int taps, const int stride, const tn_table_product *product,
                                   const tn_depthwise_block *block, int64_t first_row, int64_t count) {
  const char *x[TN_MOST_DEPTHWISE_TAPS * TN_DEPTHWISE_ROWS];
  for (int position = 0; position < POSITIONS; position++) {
    const int64_t row = tn_smaller(position / stride, count - 1), tap = position - row * stride;
    const char *first = product->x + product->rows[first_row + row] + product->terms[tap < taps ? tap : 0];
    const uint64_t is_outside = tap < taps ? block->is_outside[first_row + row] >> tap : UINT64_MAX;
    const char **each = x + position;
    for (int64_t term = 0; term < product->term_count; term += taps, each += POSITIONS) {
      *each = is_outside >> term & 1 ? block->zeros : first + product->terms[term];
    }
  }
  // The last vector may overlap the one before it.
  const int64_t bytes = product->columns * (int64_t)sizeof(ITEM);
  int64_t at = 0;
  for (; VECTOR_REGISTERS > 16 && at + VECTOR_BYTES + VECTOR_BYTES <= bytes; at += VECTOR_BYTES + VECTOR_BYTES) {
    TYPED(depthwise_tile)(taps, stride, 2, product, x, first_row, count, at);
  }
  for (; at < bytes; at += VECTOR_BYTES) {
    TYPED(depthwise_tile)(taps, stride, 1, product, x, first_row, count, tn_smaller(at, bytes - VECTOR_BYTES));
  }
}

INLINE void TYPED(depthwise_lines)(const int taps, const int stride, const tn_table_product *product,
                                   const tn_depthwise_block *block, int64_t width) {
  for (int64_t end = width; end <= product->row_count; end += width) {
    for (int64_t row = end - width; row < end; row += TN_DEPTHWISE_ROWS) {
      TYPED(depthwise_tiles)(taps, stride, product, block, row, tn_smaller(end - row, TN_DEPTHWISE_ROWS));
    }
  }
}

static void TYPED(multiply_depthwise)(const tn_table_product *product, const tn_depthwise_block *block) {
  if (block->taps == 3 && block->stride == 1) return TYPED(depthwise_lines)(3, 1, product, block, block->width);
  if (block->taps == 3 && block->stride == 2) return TYPED(depthwise_lines)(3, 2, product, block, block->width);
  if (block->taps == 5 && block->stride == 1) return TYPED(depthwise_lines)(5, 1, product, block, block->width);
  if (block->taps == 5 && block->stride == 2) return TYPED(depthwise_lines)(5, 2, product, block, block->width);
  if (block->taps == 7 && block->stride == 1) return TYPED(depthwise_lines)(7, 1, product, block, block->width);
  TYPED(depthwise_lines)(1, 1, product, block, product->row_count);
}

#undef POSITIONS

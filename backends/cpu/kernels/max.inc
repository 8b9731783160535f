// Maxima and their positions, for one type. NaN is larger than anything, and of equals the first wins.

// The type of a comparison's lanes.
#define TRUTH JOIN(truth, SUFFIX)
typedef VECTOR_OF(ITEM, 16) TYPED(lanes);
typedef __typeof__(((TYPED(lanes)){0} == 0)[0]) TRUTH;

INLINE bool TYPED(beats)(ITEM later, ITEM earlier) {
  return (later > earlier) | ((later != later) & (earlier == earlier));
}

INLINE ITEM TYPED(larger)(ITEM a, ITEM b) { return a > b ? a : b; }

static ITEM TYPED(max_row)(const ITEM *row, int64_t count) {
  enum { LANES = VECTOR_BYTES / sizeof(ITEM), STRIDE = 4 * LANES };
  ITEM best = row[0];
  TRUTH has_nan = 0;
  if (count < STRIDE) {
    for (int64_t i = 0; i < count; i++) best = TYPED(larger)(row[i], best), has_nan |= row[i] != row[i];
  } else {
    ITEM bests[LANES];
    TRUTH nans[LANES] = {0};
    memcpy(bests, row, sizeof bests);
    // The last stride overlaps the one before, rather than leaving a tail.
    for (int64_t start = 0; start < count; start += STRIDE) {
      const ITEM *x = row + tn_smaller(start, count - STRIDE);
      _Pragma("GCC unroll 1") for (int lane = 0; lane < LANES; lane++) {
        ITEM a = x[lane], b = x[lane + LANES], c = x[lane + 2 * LANES], d = x[lane + 3 * LANES];
        bests[lane] = TYPED(larger)(TYPED(larger)(TYPED(larger)(a, b), TYPED(larger)(c, d)), bests[lane]);
        nans[lane] |= (TRUTH) - ((a != a) | (b != b) | (c != c) | (d != d));
      }
    }
    for (int lane = 0; lane < LANES; lane++) best = TYPED(larger)(bests[lane], best), has_nan |= nans[lane];
  }
  for (int64_t i = 0; has_nan && best == best; i++) best = row[i];
  return best;
}

// The row is in L1 by now, so a second pass costs less than carrying positions through the first.
static int64_t TYPED(find)(const ITEM *row, int64_t count, ITEM value) {
  enum { STRIDE = 4 * VECTOR_BYTES / sizeof(ITEM) };
  int64_t position = 0;
  for (; value == value && position + STRIDE <= count; position += STRIDE) {
    TRUTH found = 0;
    _Pragma("GCC unroll 4") for (int i = 0; i < STRIDE; i++) found |= (TRUTH) - (row[position + i] == value);
    if (found) break;
  }
  while (position < count - 1 && row[position] != value && row[position] == row[position]) position++;
  return position;
}

static void TYPED(take_larger)(ITEM *restrict best, const ITEM *restrict later, int64_t count) {
  for (int64_t i = 0; i < count; i++) best[i] = ((later[i] > best[i]) | (later[i] != later[i])) ? later[i] : best[i];
}

static void JOIN(TYPED(max), each_row)(tn_partials result, const tn_block *block, int64_t rows, int64_t columns,
                                       int64_t first) {
  (void)first;
  for (int64_t row = 0; row < rows; row++) {
    ((ITEM *)result.values)[row] = TYPED(max_row)((const ITEM *)(block->data + row * block->row_step), columns);
  }
}

static void JOIN(TYPED(max), each_column)(tn_partials result, const tn_block *block, int64_t rows, int64_t columns,
                                          int64_t first) {
  (void)first;
  memcpy(result.values, block->data, (size_t)columns * sizeof(ITEM));
  for (int64_t row = 1; row < rows; row++) {
    TYPED(take_larger)((ITEM *)result.values, (const ITEM *)(block->data + row * block->row_step), columns);
  }
}

static void JOIN(TYPED(max), merge)(tn_partials earlier, tn_partials later, int64_t count) {
  TYPED(take_larger)((ITEM *)earlier.values, (const ITEM *)later.values, count);
}

static void JOIN(TYPED(argmax), each_row)(tn_partials result, const tn_block *block, int64_t rows, int64_t columns,
                                          int64_t first) {
  for (int64_t row = 0; row < rows; row++) {
    const ITEM *items = (const ITEM *)(block->data + row * block->row_step);
    ITEM best = ((ITEM *)result.values)[row] = TYPED(max_row)(items, columns);
    result.positions[row] = first + TYPED(find)(items, columns, best);
  }
}

static void JOIN(TYPED(argmax), each_column)(tn_partials result, const tn_block *block, int64_t rows, int64_t columns,
                                             int64_t first) {
  ITEM *best = memcpy(result.values, block->data, (size_t)columns * sizeof(ITEM));
  for (int64_t column = 0; column < columns; column++) result.positions[column] = first;
  for (int64_t row = 1; row < rows; row++) {
    const ITEM *items = (const ITEM *)(block->data + row * block->row_step);
    INDEPENDENT
    for (int64_t column = 0; column < columns; column++) {
      ITEM item = items[column], held = best[column];
      int64_t position = result.positions[column], beats = -(int64_t)TYPED(beats)(item, held);
      result.positions[column] = position ^ (beats & (position ^ (first + row)));
      best[column] = ((item > held) | (item != item)) ? item : held;
    }
  }
}

static void JOIN(TYPED(argmax), merge)(tn_partials earlier, tn_partials later, int64_t count) {
  ITEM *best = (ITEM *)earlier.values, *items = (ITEM *)later.values;
  for (int64_t i = 0; i < count; i++) {
    if (!TYPED(beats)(items[i], best[i])) continue;
    best[i] = items[i];
    earlier.positions[i] = later.positions[i];
  }
}

#undef TRUTH
#undef ITEM
#undef SUFFIX

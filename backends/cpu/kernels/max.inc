// Maxima and their positions, for one type. NaN is larger than anything, and of equals the first wins.

// The rows' loops are spelled out in vectors, since compilers find these reductions only by luck.
#define VECTOR TYPED(lanes)
#define TRUTHS TYPED(truths)
#define LANES ((int64_t)(VECTOR_BYTES / sizeof(ITEM)))
typedef VECTOR_OF(ITEM, VECTOR_BYTES) VECTOR;
typedef __typeof__(((VECTOR){0} == 0)[0]) TYPED(truth);
typedef VECTOR_OF(TYPED(truth), VECTOR_BYTES) TRUTHS;

INLINE bool TYPED(beats)(ITEM later, ITEM earlier) {
  return (later > earlier) | ((later != later) & (earlier == earlier));
}

INLINE VECTOR TYPED(larger)(VECTOR a, VECTOR b) {
  TRUTHS takes_a = a > b;
  return (VECTOR)(((TRUTHS)a & takes_a) | ((TRUTHS)b & ~takes_a));
}

INLINE bool TYPED(any)(TRUTHS truths) {
  uint64_t words[VECTOR_BYTES / 8], any = 0;
  memcpy(words, &truths, sizeof words);
  for (int word = 0; word < VECTOR_BYTES / 8; word++) any |= words[word];
  return any;
}

static ITEM TYPED(max_row)(const ITEM *row, int64_t count) {
  ITEM best = row[0];
  bool has_nan = false;
  if (count < 4 * LANES) {
    for (int64_t i = 0; i < count; i++) best = row[i] > best ? row[i] : best, has_nan |= row[i] != row[i];
  } else {
    VECTOR bests = *(const VECTOR *)row;
    TRUTHS nans = {0};
    // The last four vectors overlap those before, rather than leaving a tail.
    for (int64_t start = 0; start < count; start += 4 * LANES) {
      const VECTOR *x = (const VECTOR *)(row + tn_smaller(start, count - 4 * LANES));
      VECTOR a = x[0], b = x[1], c = x[2], d = x[3];
      bests = TYPED(larger)(TYPED(larger)(TYPED(larger)(a, b), TYPED(larger)(c, d)), bests);
      nans |= (a != a) | (b != b) | (c != c) | (d != d);
    }
    TN_UNROLL
    for (int lane = 0; lane < LANES; lane++) best = bests[lane] > best ? bests[lane] : best;
    has_nan = TYPED(any)(nans);
  }
  for (int64_t i = 0; has_nan && best == best; i++) best = row[i];
  return best;
}

// The row is in L1 by now, so a second pass costs less than carrying positions through the first.
static int64_t TYPED(find)(const ITEM *row, int64_t count, ITEM value) {
  int64_t position = 0;
  for (; value == value && position + 4 * LANES <= count; position += 4 * LANES) {
    const VECTOR *x = (const VECTOR *)(row + position);
    if (TYPED(any)((x[0] == value) | (x[1] == value) | (x[2] == value) | (x[3] == value))) break;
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

#undef VECTOR
#undef TRUTHS
#undef LANES
#undef ITEM
#undef SUFFIX

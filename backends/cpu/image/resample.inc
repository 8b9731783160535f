// Resampling for one type. The rows of x that an output row needs are first summed into a line, which is then resampled
// along its length: by whole vectors if the channels fill them, and else by shuffles.

#define VECTOR TYPED(vector)
#define INTEGERS TYPED(integers)
#define BLOCK TYPED(block)
#define WIDTH ((int64_t)(VECTOR_BYTES / sizeof(ITEM)))
#define OWN_DTYPE (sizeof(ITEM) == sizeof(float) ? TN_F32 : TN_F64)
typedef VECTOR_OF(ITEM, VECTOR_BYTES) VECTOR;
typedef VECTOR_OF(INTEGER, VECTOR_BYTES) INTEGERS;

// One vector of outputs. Lane i has counts[i] taps, the first of which is at base + offsets[i] in the line.
typedef struct {
  int32_t base, taps, is_near;
  int32_t to_fill_a_vector[VECTOR_BYTES / sizeof(int32_t) - 3];
  INTEGERS offsets, counts;
  VECTOR weights[];
} BLOCK;

// A vector may run over into what is written next, but not past `end`.
INLINE void TYPED(store)(ITEM *to, VECTOR value, const ITEM *end) {
  if (__builtin_expect(end - to >= WIDTH, true)) {
    *(VECTOR *)to = value;
    return;
  }
  const VECTOR last = value;
  memcpy(to, &last, (size_t)(end - to) * sizeof(ITEM));
}

// `end` is NULL where whole vectors can be read.
INLINE VECTOR TYPED(load)(const char *from, const tn_dtype dtype, const char *end) {
  if (!end || end - from >= VECTOR_BYTES) return LOAD(from, dtype);
  char last[VECTOR_BYTES] = {0};
  memcpy(last, from, (size_t)(end - from));
  return LOAD(last, dtype);
}

INLINE void TYPED(add_taps)(VECTOR *sums, const int vectors, const char *from, const tn_dtype dtype, const char *end,
                            taps along, double scale) {
  const int64_t bytes = dtype == OWN_DTYPE ? VECTOR_BYTES : VECTOR_BYTES / 2;
  for (int64_t tap = 0; tap < along.count; tap++, from += along.step) {
    const ITEM weight = (ITEM)(scale * along.weights[tap]);
    TN_UNROLL for (int i = 0; i < vectors; i++) sums[i] += weight * TYPED(load)(from + i * bytes, dtype, end);
  }
}

// The weighted sum of runs of `count` items, over the taps of two axes.
INLINE void TYPED(sum_runs)(ITEM *to, const ITEM *to_end, const char *from, const char *from_end, const tn_dtype dtype,
                            int64_t count, taps outer, taps inner) {
  enum { CHAINS = 4 };
  const int64_t item = dtype == OWN_DTYPE ? sizeof(ITEM) : sizeof(uint16_t);
  int64_t i = 0;
  for (; i + CHAINS * WIDTH <= count; i += CHAINS * WIDTH) {
    VECTOR sums[CHAINS] = {0};
    for (int64_t tap = 0; tap < outer.count; tap++) {
      TYPED(add_taps)(sums, CHAINS, from + i * item + tap * outer.step, dtype, NULL, inner, outer.weights[tap]);
    }
    TN_UNROLL for (int chain = 0; chain < CHAINS; chain++)((VECTOR *)(to + i))[chain] = sums[chain];
  }
  for (; i < count; i += WIDTH) {
    VECTOR sum = {0};
    for (int64_t tap = 0; tap < outer.count; tap++) {
      TYPED(add_taps)(&sum, 1, from + i * item + tap * outer.step, dtype, from_end, inner, outer.weights[tap]);
    }
    TYPED(store)(to + i, sum, to_end);
  }
}

// A line is NULL if it is all zeros, and one row of x may be read where it lies.
INLINE void TYPED(find_lines)(const tn_resample_strip *strip, const tn_dtype dtype, int64_t first_row, int64_t rows,
                              const ITEM **lines) {
  const tn_tap_table deep = strip->tables[0], down = strip->tables[1];
  const int64_t column_bytes = strip->channels * tn_item_bytes(dtype),
                length = (strip->high - strip->low) * strip->channels;
  const int64_t row_bytes = strip->tables[2].inputs * column_bytes, slice_bytes = down.inputs * row_bytes;
  const int64_t read_bytes =
      (strip->high - strip->low + strip->tables[2].most_taps) * column_bytes + 2 * WIDTH * (int64_t)sizeof(ITEM);
  int64_t h = first_row % down.outputs, d = first_row / down.outputs % deep.outputs;
  const char *plane =
      strip->x + first_row / down.outputs / deep.outputs * deep.inputs * slice_bytes + strip->low * column_bytes;
  const char *x_end = strip->x_end;
  ITEM *room = (ITEM *)strip->lines;
  for (int64_t row = 0; row < rows; row++, room += length) {
    const taps outer = taps_of(&deep, d, slice_bytes), inner = taps_of(&down, h, row_bytes);
    const char *from = plane + deep.firsts[d] * slice_bytes + down.firsts[h] * row_bytes;
    const bool is_copy = outer.count * inner.count == 1 && *outer.weights * *inner.weights == 1 && dtype == OWN_DTYPE;
    lines[row] = !outer.count || !inner.count            ? NULL
                 : is_copy && x_end - from >= read_bytes ? (const ITEM *)from
                                                         : room;
    if (lines[row] == room) TYPED(sum_runs)(room, room + length + WIDTH, from, x_end, dtype, length, outer, inner);
    if (++h < down.outputs) continue;
    h = 0;
    if (++d == deep.outputs) d = 0, plane += deep.inputs * slice_bytes;
  }
}

static void TYPED(plan)(const tn_resample_strip *strip) {
  const tn_tap_table *across = &strip->tables[2];
  const int64_t channels = strip->channels;
  BLOCK *block = (BLOCK *)strip->plan;
  for (int64_t column = strip->begin, channel = 0; channels < WIDTH && column < strip->end;) {
    int64_t firsts[WIDTH], lowest = INT64_MAX, highest = 0, most = 0;
    taps each[WIDTH];
    for (int lane = 0; lane < WIDTH; lane++) {
      each[lane] = column < strip->end ? taps_of(across, column, 0) : (taps){0};
      if (!each[lane].count) firsts[lane] = -1;
      if (each[lane].count) {
        firsts[lane] = (across->firsts[column] - strip->low) * channels + channel;
        lowest = tn_smaller(lowest, firsts[lane]), highest = tn_larger(highest, firsts[lane]);
        most = tn_larger(most, each[lane].count);
      }
      if (++channel == channels) channel = 0, column++;
    }
    block->base = (int32_t)(most ? lowest : 0), block->taps = (int32_t)most;
    block->is_near = highest - block->base < 2 * WIDTH;
    for (int64_t tap = 0; tap < most; tap++) block->weights[tap] = (VECTOR){0};
    for (int lane = 0; lane < WIDTH; lane++) {
      block->offsets[lane] = (INTEGER)tn_larger(firsts[lane] - block->base, 0);
      block->counts[lane] = (INTEGER)each[lane].count;
      for (int64_t tap = 0; tap < each[lane].count; tap++) block->weights[tap][lane] = (ITEM)each[lane].weights[tap];
    }
    block = (BLOCK *)(block->weights + most);
  }
}

INLINE VECTOR TYPED(picked)(const ITEM *from, const BLOCK *block, const bool is_near) {
#if !defined(__clang__) && (defined(__AVX2__) || defined(__aarch64__))
  if (is_near) return __builtin_shuffle(((const VECTOR *)from)[0], ((const VECTOR *)from)[1], block->offsets);
#endif
#ifdef HAS_GATHERS
  if (sizeof(ITEM) == sizeof(float)) return (VECTOR)_mm512_i32gather_ps((__m512i)block->offsets, from, 4);
#endif
  (void)is_near;
  VECTOR values = {0};
  _Pragma("GCC unroll 16") for (int lane = 0; lane < WIDTH; lane++) values[lane] = from[block->offsets[lane]];
  return values;
}

// What lies past a lane's taps is masked, since it may be NaN.
INLINE VECTOR TYPED(sum_block)(const ITEM *from, int64_t step, const BLOCK *block, const bool is_near) {
  VECTOR sum = {0};
  INTEGERS left = block->counts;
  for (int32_t tap = 0; tap < block->taps; tap++, from += step, left -= 1) {
    sum += block->weights[tap] * (VECTOR)((INTEGERS)TYPED(picked)(from, block, is_near) & (left > 0));
  }
  return sum;
}

static void TYPED(run)(const tn_resample_strip *strip, int64_t first_row, int64_t rows, char *y) {
  const ITEM *lines[TN_RESAMPLE_ROWS];
  if (sizeof(ITEM) == sizeof(double) || strip->x_dtype == TN_F32) {
    TYPED(find_lines)(strip, OWN_DTYPE, first_row, rows, lines);
  } else if (strip->x_dtype == TN_F16) {
    TYPED(find_lines)(strip, TN_F16, first_row, rows, lines);
  } else {
    TYPED(find_lines)(strip, TN_BF16, first_row, rows, lines);
  }
  const tn_resample_strip own = *strip;
  const tn_tap_table across = own.tables[2];
  const int64_t channels = own.channels, length = (own.end - own.begin) * channels;
  const ITEM *const *next = lines, *end = (ITEM *)y + rows * length;
  for (ITEM *row = (ITEM *)y; row < end; row += length) {
    const ITEM *line = *next++;
    if (!line) {
      memset(row, 0, (size_t)length * sizeof(ITEM));
      continue;
    }
    for (int64_t column = own.begin; channels >= WIDTH && column < own.end; column++) {
      const ITEM *from = line + (across.firsts[column] - own.low) * channels;
      TYPED(sum_runs)(row + (column - own.begin) * channels, end, (const char *)from, NULL, OWN_DTYPE, channels,
                      (taps){(const double[]){1}, 1, 0}, taps_of(&across, column, channels * (int64_t)sizeof(ITEM)));
    }
    const BLOCK *block = (const BLOCK *)own.plan;
    for (int64_t i = 0; channels < WIDTH && i < length; i += WIDTH) {
      const VECTOR sum = block->is_near ? TYPED(sum_block)(line + block->base, channels, block, true)
                                        : TYPED(sum_block)(line + block->base, channels, block, false);
      block = (const BLOCK *)(block->weights + block->taps);
      TYPED(store)(row + i, sum, end);
    }
  }
}

// Vectors find the taps of a run of outputs: the input at or before each, and the share of the next.
static void TYPED(run_signals)(const tn_resample_settings *settings, tn_resampled_signals all) {
  enum { RUN = 512 };
  const tn_resample_axis axis = settings->axes[2];
  const bool is_linear = axis.filter == TN_FILTER_LINEAR;
  int32_t firsts[RUN], seconds[RUN];
  ITEM shares[RUN];
  for (int64_t begin = all.begin; begin < all.end; begin += RUN) {
    const int count = (int)tn_smaller(RUN, all.end - begin);
    for (int i = 0; !is_linear && i < count; i++) firsts[i] = (int32_t)tn_nearest_input(&axis, begin + i);
    for (int i = 0; is_linear && i < count; i++) {
      const double at = tn_within(tn_coordinate_of(&axis, (int32_t)begin + i), 0, (double)(axis.inputs - 1));
      firsts[i] = (int32_t)at, shares[i] = (ITEM)(at - firsts[i]), seconds[i] = firsts[i] + (shares[i] > 0);
    }
    for (int64_t signal = 0; signal < all.count; signal++) {
      ITEM *restrict x = (ITEM *)all.x + signal * axis.inputs, *restrict y =
                                                                   (ITEM *)all.y + signal * axis.outputs + begin;
      if (settings->is_transposed) {
        for (int i = 0; i < count; i++) x[firsts[i]] += is_linear ? (1 - shares[i]) * y[i] : y[i];
        for (int i = 0; is_linear && i < count; i++) x[seconds[i]] += shares[i] > 0 ? shares[i] * y[i] : 0;
      } else {
        for (int i = 0; !is_linear && i < count; i++) y[i] = x[firsts[i]];
        for (int i = 0; is_linear && i < count; i++) {
          const ITEM first = x[firsts[i]], second = x[seconds[i]];
          y[i] = (1 - shares[i]) * first + shares[i] * (shares[i] > 0 ? second : 0);
        }
      }
    }
  }
}

#undef VECTOR
#undef INTEGERS
#undef BLOCK
#undef WIDTH
#undef OWN_DTYPE
#undef LOAD
#undef ITEM
#undef INTEGER
#undef SUFFIX

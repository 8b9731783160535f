// Sampling for one type. Vectors along the points find each one's corners and their weights. The corners are then read
// with vectors along the channels if those are grouped, and else gathered.

#define VECTOR TYPED(vector)
#define AXIS TYPED(axis)
#define CORNERS TYPED(corners)
#define WIDTH ((int)(VECTOR_BYTES / sizeof(ITEM)))
typedef VECTOR_OF(ITEM, VECTOR_BYTES) VECTOR;

// A tap that is outside has the nearest pixel's position, and no weight.
typedef struct {
  int32_t positions[MOST_TAPS][POINTS];
  ITEM weights[MOST_TAPS][POINTS], slopes[MOST_TAPS][POINTS];  // the latter by the grid's coordinate
} AXIS;

typedef struct {
  int32_t pixels[TN_SAMPLE_CORNERS][POINTS];
  int32_t reaches[POINTS];  // whether any is inside
  ITEM weights[TN_SAMPLE_CORNERS][POINTS];
  ITEM dots[TN_SAMPLE_CORNERS][POINTS];  // of the pixel and y's gradient
} CORNERS;

INLINE int TYPED(in_whole_vectors)(const tn_sample_tile *tile) { return (int)(tile->points + WIDTH - 1) & -WIDTH; }

INLINE ITEM TYPED(brought_inside)(ITEM x, const tn_outside outside, ITEM mirror, ITEM span, ITEM last, ITEM *slope) {
  if (outside == TN_OUTSIDE_ZEROS) return x;
  if (outside == TN_OUTSIDE_REFLECTION) {
    const ITEM phase = x - mirror - FLOOR((x - mirror) / (2 * span)) * (2 * span);
    x = (phase > span ? 2 * span - phase : phase) + mirror;
    *slope = phase > span ? -*slope : *slope;
  }
  *slope = ((x <= 0) | (x >= last)) ? 0 : *slope;
  return x <= 0 ? 0 : x >= last ? last : x;
}

// Of a tap, for a point that is `rest` past the pixel before it. It multiplies the slope by the weight's.
INLINE ITEM TYPED(weight_of)(const int taps, const int tap, ITEM rest, ITEM *slope) {
  if (taps == 1) return 1;
  const ITEM a = (ITEM)TN_SAMPLE_CUBIC_COEFFICIENT, sign = tap < taps / 2 ? 1 : -1;
  if (taps == 2) return *slope *= -sign, tap ? rest : 1 - rest;
  const bool is_inner = tap == 1 || tap == 2;
  const ITEM c3 = is_inner ? a + 2 : a, c2 = is_inner ? -(a + 3) : -5 * a, c1 = is_inner ? 0 : 8 * a;
  const ITEM d = sign * (rest + (ITEM)(1 - tap));
  *slope *= sign * ((3 * c3 * d + 2 * c2) * d + c1);
  return ((c3 * d + c2) * d + c1) * d + (is_inner ? 1 : -4 * a);
}

INLINE void TYPED(find_taps_as)(const int taps, const tn_outside outside, const tn_sample_tile *tile, int axis,
                                const ITEM *coordinates, AXIS *found, int32_t *reaches) {
  const tn_grid_axis own = tn_grid_axis_of(tile->settings, axis);
  const ITEM mirror = (ITEM)own.mirror, span = (ITEM)own.span, last = (ITEM)(tile->settings->sizes[axis] - 1);
  const int points = TYPED(in_whole_vectors)(tile);
  EACH_POINT {
    ITEM x = (coordinates[i] + (ITEM)own.before) * (ITEM)own.scale + (ITEM)own.after, slope = (ITEM)own.scale;
    if (taps < MOST_TAPS) x = TYPED(brought_inside)(x, outside, mirror, span, last, &slope);
    const ITEM first = taps == 1 ? ROUND(x) : FLOOR(x);
    int32_t any = 0;
    _Pragma("GCC unroll 4") for (int tap = 0; tap < taps; tap++) {
      ITEM at = first + (ITEM)(tap - (taps == MOST_TAPS)), own_slope = slope, unused = 0;
      if (taps == MOST_TAPS) at = TYPED(brought_inside)(at, outside, mirror, span, last, &unused);
      const int32_t is_inside = (at >= 0) & (at <= last);
      const ITEM share = is_inside ? 1 : 0, above = at > 0 ? at : 0;
      found->weights[tap][i] = share * TYPED(weight_of)(taps, tap, x - first, &own_slope);
      found->slopes[tap][i] = share * own_slope;
      found->positions[tap][i] = (int32_t)(above < last ? above : last);
      any |= is_inside;
    }
    reaches[i] &= any;
  }
}

static void TYPED(find_taps)(const tn_sample_tile *tile, int axis, AXIS *found, int32_t *reaches) {
  const int axes = tile->settings->axes, taps = tn_sample_taps(tile->settings);
  const ITEM *grid = (const ITEM *)tile->grid + axes - 1 - axis;
  alignas(VECTOR_BYTES) ITEM x[POINTS];
  *(VECTOR *)(x + TYPED(in_whole_vectors)(tile) - WIDTH) = (VECTOR){0};
  // The compiler's own loop would leave the last vector to scalar code.
  typedef VECTOR_OF(uint64_t, 2 * VECTOR_BYTES) pairs;
  typedef VECTOR_OF(uint32_t, VECTOR_BYTES) words;
  int64_t i = 0;
  for (; sizeof(ITEM) == sizeof(float) && axes == 2 && i + WIDTH <= tile->points; i += WIDTH) {
    const pairs both = *(const pairs *)((const uint64_t *)tile->grid + i);
    *(words *)(x + i) = __builtin_convertvector(both >> (axis ? 0 : 32), words);
  }
  for (; i < tile->points; i++) x[i] = grid[axes * i];
  TN_UNROLL
  for (tn_outside outside = TN_OUTSIDE_ZEROS; outside <= TN_OUTSIDE_REFLECTION; outside++) {
    if ((int32_t)outside != tile->settings->outside) continue;
    if (taps == 1) TYPED(find_taps_as)(1, outside, tile, axis, x, found, reaches);
    if (taps == 2) TYPED(find_taps_as)(2, outside, tile, axis, x, found, reaches);
    if (taps == MOST_TAPS) TYPED(find_taps_as)(MOST_TAPS, outside, tile, axis, x, found, reaches);
  }
}

// Each corner so far becomes one for each tap of the next axis. The first is split last, since it is overwritten.
static int TYPED(find_corners)(const tn_sample_tile *tile, AXIS *axes, CORNERS *found) {
  const int points = TYPED(in_whole_vectors)(tile), taps = tn_sample_taps(tile->settings);
  int corners = taps;
  EACH_POINT found->reaches[i] = 1;
  TYPED(find_taps)(tile, 0, axes, found->reaches);
  for (int axis = 1; axis < tile->settings->axes; axis++, corners *= taps) {
    const int32_t size = (int32_t)tile->settings->sizes[axis];
    TYPED(find_taps)(tile, axis, &axes[axis], found->reaches);
    for (int from = corners; from--;) {
      const int32_t *pixels = (axis == 1 ? axes->positions : found->pixels)[from];
      const ITEM *weights = (axis == 1 ? axes->weights : found->weights)[from];
      for (int tap = taps; tap--;) {
        EACH_POINT {
          found->pixels[from * taps + tap][i] = pixels[i] * size + axes[axis].positions[tap][i];
          found->weights[from * taps + tap][i] = weights[i] * axes[axis].weights[tap][i];
        }
      }
    }
  }
  return corners;
}

static void TYPED(find_grid_gradient)(const tn_sample_tile *tile, const AXIS *axes, const CORNERS *found, int corners) {
  const int points = (int)tile->points, taps = tn_sample_taps(tile->settings), count = tile->settings->axes;
  alignas(VECTOR_BYTES) ITEM sums[POINTS], terms[POINTS];
  for (int axis = 0; axis < count; axis++) {
    EACH_POINT sums[i] = 0;
    for (int corner = 0; corner < corners; corner++) {
      const ITEM *so_far = found->dots[corner];
      for (int other = count - 1, rest = corner; other >= 0; other--, rest /= taps, so_far = terms) {
        const ITEM *factors = (other == axis ? axes[other].slopes : axes[other].weights)[rest % taps];
        EACH_POINT terms[i] = so_far[i] * factors[i];
      }
      EACH_POINT sums[i] += so_far[i];
    }
    EACH_POINT((ITEM *)tile->grid_gradient)[count * i + count - 1 - axis] = sums[i];
  }
}

INLINE ITEM TYPED(total)(VECTOR x) {
  typedef VECTOR_OF(ITEM, 16) part;
  union {
    VECTOR whole;
    part parts[VECTOR_BYTES / 16];
  } split = {x};
  part sums = split.parts[0];
  TN_UNROLL for (int i = 1; i < VECTOR_BYTES / 16; i++) sums += split.parts[i];
  ITEM total = sums[0];
  TN_UNROLL for (size_t i = 1; i < 16 / sizeof(ITEM); i++) total += sums[i];
  return total;
}

// A point that reaches no pixel has weights of 0, or of NaN.
INLINE void TYPED(visit_groups)(const tn_sample_task task, const int corners, const tn_sample_tile tile,
                                CORNERS *found) {
  for (int64_t i = 0; i < tile.points; i++) {
    VECTOR *pixels[TN_SAMPLE_CORNERS], dots[TN_SAMPLE_CORNERS],
        *values = (VECTOR *)(tile.values.data + i * tile.values.row_step);
    ITEM weights[TN_SAMPLE_CORNERS];
    const bool reaches = found->reaches[i];
    EACH_CORNER {
      pixels[corner] = (VECTOR *)(tile.image.data + found->pixels[corner][i] * tile.image.row_step);
      weights[corner] = found->weights[corner][i], dots[corner] = (VECTOR){0};
    }
    for (int64_t group = 0; group < tile.channels / WIDTH; group++) {
      VECTOR value = task == TN_SAMPLE_VALUES ? (VECTOR){0} + (reaches ? 0 : weights[0]) : values[group];
      EACH_CORNER {
        if (reaches && task == TN_SAMPLE_VALUES) value += weights[corner] * pixels[corner][group];
        if (reaches && task == TN_SAMPLE_IMAGE_GRADIENT) pixels[corner][group] += weights[corner] * value;
        if (reaches && task == TN_SAMPLE_GRID_GRADIENT) dots[corner] += pixels[corner][group] * value;
      }
      if (task == TN_SAMPLE_VALUES) values[group] = value;
    }
    EACH_CORNER {
      if (task == TN_SAMPLE_GRID_GRADIENT) found->dots[corner][i] = TYPED(total)(dots[corner]);
    }
  }
}

INLINE void TYPED(scatter_points)(const int corners, const tn_sample_tile tile, const CORNERS *found) {
  for (int64_t channel = 0; channel < tile.channels; channel++) {
    char *plane = tile.image.data + channel * tile.image.column_step;
    for (int64_t i = 0; i < tile.points; i++) {
      if (!found->reaches[i]) continue;
      const ITEM value = *(const ITEM *)tn_block_at(tile.values, i, channel).data;
      EACH_CORNER {
        *(ITEM *)(plane + found->pixels[corner][i] * tile.image.row_step) += found->weights[corner][i] * value;
      }
    }
  }
}

INLINE void TYPED(visit)(const int corners, const tn_sample_tile *tile, CORNERS *found) {
  if (!tile->is_grouped) TYPED(scatter_points)(corners, *tile, found);
  TN_UNROLL
  for (tn_sample_task task = TN_SAMPLE_VALUES; task <= TN_SAMPLE_GRID_GRADIENT; task++) {
    if (tile->is_grouped && task == tile->task) TYPED(visit_groups)(task, corners, *tile, found);
  }
}

// One channel at a vector of points, for one corner or two. It returns how many.
INLINE int TYPED(gather)(const tn_sample_tile *tile, const char *plane, const int64_t step, const int32_t *pixels,
                         const int32_t *reaches, VECTOR *values) {
#ifdef HAS_GATHERS
  if (sizeof(ITEM) == sizeof(float) && step == sizeof(ITEM)) {
    const __mmask16 mask = _mm512_test_epi32_mask(_mm512_loadu_si512(reaches), _mm512_loadu_si512(reaches));
    if (tile->settings->mode == TN_SAMPLE_LINEAR && tile->pixels > 1) {
      gather_pairs(plane, (int32_t)tile->pixels, pixels, mask, (__m512 *)values);
      return 2;
    }
    *values = (VECTOR)_mm512_mask_i32gather_ps(_mm512_setzero_ps(), mask, _mm512_loadu_si512(pixels), plane, 4);
    return 1;
  }
#endif
  (void)tile;
  typedef VECTOR_OF(int32_t, WIDTH * sizeof(int32_t)) flags;
  VECTOR all = {0};
  _Pragma("GCC unroll 16") for (int lane = 0; lane < WIDTH; lane++) all[lane] =
      *(const ITEM *)(plane + pixels[lane] * step);
  const __auto_type is_kept = __builtin_convertvector(*(const flags *)reaches, VECTOR) != 0;
  *values = (VECTOR)(is_kept & (__typeof__(is_kept))all);  // NOLINT(readability-redundant-parentheses): a cast
  return 1;
}

INLINE void TYPED(gather_points)(const tn_sample_tile tile, const int64_t step, int corners, CORNERS *found) {
  const bool is_forward = tile.task == TN_SAMPLE_VALUES, is_dense = tile.values.row_step == sizeof(ITEM);
  const int points = (int)tile.points;
  alignas(VECTOR_BYTES) ITEM staged[POINTS];
  *(VECTOR *)(staged + TYPED(in_whole_vectors)(&tile) - WIDTH) = (VECTOR){0};
  for (int64_t channel = 0; channel < tile.channels; channel++) {
    const char *plane = tile.image.data + channel * tile.image.column_step;
    char *own = tile.values.data + channel * tile.values.column_step;
    ITEM *values = is_dense && points % WIDTH == 0 ? (ITEM *)own : staged;
    for (int i = 0; values == staged && !is_forward && i < points; i++)
      staged[i] = *(const ITEM *)(own + i * tile.values.row_step);
    for (int i = 0; i < points; i += WIDTH) {
      VECTOR sum = {0};
      for (int corner = 0; corner < corners;) {
        alignas(VECTOR_BYTES) VECTOR pixels[2];
        const int count = TYPED(gather)(&tile, plane, step, found->pixels[corner] + i, found->reaches + i, pixels);
        TN_UNROLL for (int side = 0; side < 2; side++, corner++) {
          if (side == count) break;
          VECTOR *dots = (VECTOR *)(found->dots[corner] + i);
          if (is_forward) sum += pixels[side] * *(const VECTOR *)(found->weights[corner] + i);
          if (!is_forward) *dots = (channel ? *dots : (VECTOR){0}) + pixels[side] * *(const VECTOR *)(values + i);
        }
      }
      if (is_forward) *(VECTOR *)(values + i) = sum;
    }
    for (int i = 0; values == staged && is_forward && i < points; i++)
      *(ITEM *)(own + i * tile.values.row_step) = staged[i];
  }
}

static void TYPED(sample)(const tn_sample_tile *tile) {
  alignas(VECTOR_BYTES) AXIS axes[TN_SAMPLE_AXES];
  alignas(VECTOR_BYTES) CORNERS found;
  const int corners = TYPED(find_corners)(tile, axes, &found);
  if (tile->is_grouped || tile->task == TN_SAMPLE_IMAGE_GRADIENT) {
    if (corners == 1) TYPED(visit)(1, tile, &found);
    if (corners == 4) TYPED(visit)(4, tile, &found);
    if (corners == 8) TYPED(visit)(8, tile, &found);
    if (corners == 16) TYPED(visit)(16, tile, &found);
  } else if (tile->image.row_step == sizeof(ITEM)) {
    TYPED(gather_points)(*tile, sizeof(ITEM), corners, &found);
  } else {
    TYPED(gather_points)(*tile, tile->image.row_step, corners, &found);
  }
  if (tile->task == TN_SAMPLE_GRID_GRADIENT) TYPED(find_grid_gradient)(tile, axes, &found, corners);
}

#undef WIDTH
#undef VECTOR
#undef AXIS
#undef CORNERS
#undef FLOOR
#undef ROUND
#undef ITEM
#undef SUFFIX

// Sampling for one type. Vectors along the points find each one's corners and their weights. The corners are then read
// point by point, with vectors along the channels if those are grouped.

#define VECTOR TYPED(vector)
#define AXIS TYPED(axis)
#define CORNERS TYPED(corners)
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

static void TYPED(bring_inside)(const tn_grid_sample_settings *settings, int axis, int points, ITEM *x, ITEM *slopes) {
  const tn_grid_axis own = tn_grid_axis_of(settings, axis);
  const ITEM mirror = (ITEM)own.mirror, span = (ITEM)own.span, last = (ITEM)(settings->sizes[axis] - 1);
  if (settings->outside == TN_OUTSIDE_REFLECTION) {
    EACH_POINT {
      const ITEM phase = x[i] - mirror - FLOOR((x[i] - mirror) / (2 * span)) * (2 * span);
      x[i] = (phase > span ? 2 * span - phase : phase) + mirror;
      slopes[i] = phase > span ? -slopes[i] : slopes[i];
    }
  }
  EACH_POINT {
    slopes[i] = (x[i] <= 0) | (x[i] >= last) ? 0 : slopes[i];
    x[i] = x[i] <= 0 ? 0 : x[i] >= last ? last : x[i];
  }
}

static void TYPED(cubic_tap)(int tap, int points, const ITEM *rests, ITEM *weights, ITEM *slopes) {
  const ITEM a = (ITEM)TN_SAMPLE_CUBIC_COEFFICIENT, sign = tap < 2 ? 1 : -1;
  const bool is_inner = tap == 1 || tap == 2;
  const ITEM c3 = is_inner ? a + 2 : a, c2 = is_inner ? -(a + 3) : -5 * a, c1 = is_inner ? 0 : 8 * a;
  const ITEM c0 = is_inner ? 1 : -4 * a;
  EACH_POINT {
    const ITEM d = sign * (rests[i] + (ITEM)(1 - tap));
    weights[i] = ((c3 * d + c2) * d + c1) * d + c0;
    slopes[i] = sign * ((3 * c3 * d + 2 * c2) * d + c1);
  }
}

static void TYPED(find_taps)(const tn_sample_tile *tile, int axis, AXIS *found, int32_t *reaches) {
  const tn_grid_sample_settings *settings = tile->settings;
  const tn_grid_axis own = tn_grid_axis_of(settings, axis);
  const int points = (int)tile->points, taps = tn_sample_taps(settings), axes = settings->axes;
  const ITEM *grid = (const ITEM *)tile->grid + axes - 1 - axis, last = (ITEM)(settings->sizes[axis] - 1);
  alignas(VECTOR_BYTES) ITEM x[POINTS], slopes[POINTS], firsts[POINTS], at[POINTS], unused[POINTS];
  alignas(VECTOR_BYTES) int32_t any[POINTS];
  if (axes == 2) {
    EACH_POINT x[i] = grid[2 * i];
  } else {
    EACH_POINT x[i] = grid[axes * i];
  }
  EACH_POINT {
    x[i] = (x[i] + (ITEM)own.before) * (ITEM)own.scale + (ITEM)own.after;
    slopes[i] = (ITEM)own.scale, any[i] = 0;
  }
  if (settings->outside && taps < MOST_TAPS) TYPED(bring_inside)(settings, axis, points, x, slopes);
  EACH_POINT {
    firsts[i] = taps == 1 ? ROUND(x[i]) : FLOOR(x[i]);
    x[i] -= firsts[i];
  }
  for (int tap = 0; tap < taps; tap++) {
    ITEM *weights = found->weights[tap], *own_slopes = found->slopes[tap];
    EACH_POINT at[i] = firsts[i] + (ITEM)(tap - (taps == MOST_TAPS));
    if (taps == MOST_TAPS) {
      EACH_POINT unused[i] = 0;
      if (settings->outside) TYPED(bring_inside)(settings, axis, points, at, unused);
      TYPED(cubic_tap)(tap, points, x, weights, own_slopes);
    } else {
      EACH_POINT {
        weights[i] = taps == 1 ? 1 : tap ? x[i] : 1 - x[i];
        own_slopes[i] = tap ? 1 : -1;
      }
    }
    EACH_POINT {
      const int32_t is_inside = (at[i] >= 0) & (at[i] <= last);
      const ITEM share = is_inside ? 1 : 0, above = at[i] > 0 ? at[i] : 0;
      weights[i] *= share;
      own_slopes[i] *= share * slopes[i];
      found->positions[tap][i] = (int32_t)(above < last ? above : last);
      any[i] |= is_inside;
    }
  }
  EACH_POINT reaches[i] &= any[i];
}

// Each corner so far becomes one for each tap of the next axis. The first is split last, since it is overwritten.
static int TYPED(find_corners)(const tn_sample_tile *tile, AXIS *axes, CORNERS *found) {
  const int points = (int)tile->points, taps = tn_sample_taps(tile->settings);
  int corners = 1;
  EACH_POINT found->pixels[0][i] = 0, found->weights[0][i] = 1, found->reaches[i] = 1;
  for (int axis = 0; axis < tile->settings->axes; axis++, corners *= taps) {
    const int32_t size = (int32_t)tile->settings->sizes[axis];
    TYPED(find_taps)(tile, axis, &axes[axis], found->reaches);
    for (int corner = corners * taps; corner--;) {
      const int from = corner / taps, tap = corner % taps;
      EACH_POINT {
        found->pixels[corner][i] = found->pixels[from][i] * size + axes[axis].positions[tap][i];
        found->weights[corner][i] = found->weights[from][i] * axes[axis].weights[tap][i];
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

// The channels of one point, which are read as `UNIT`. One that reaches no pixel has weights of 0, or of NaN.
#define VISIT_CHANNELS(UNIT, total, count, pixel_step, value_step)                                    \
  UNIT dots[TN_SAMPLE_CORNERS];                                                                       \
  EACH_CORNER dots[corner] = (UNIT){0};                                                               \
  for (int64_t left = count, at = 0; left--; at += (pixel_step), values += (value_step)) {            \
    UNIT value = task == TN_SAMPLE_VALUES ? (UNIT){0} + (reaches ? 0 : weights[0]) : *(UNIT *)values; \
    if (reaches) EACH_CORNER {                                                                        \
        UNIT *pixel = (UNIT *)(pixels[corner] + at);                                                  \
        if (task == TN_SAMPLE_VALUES) value += weights[corner] * *pixel;                              \
        if (task == TN_SAMPLE_IMAGE_GRADIENT) *pixel += weights[corner] * value;                      \
        if (task == TN_SAMPLE_GRID_GRADIENT) dots[corner] += *pixel * value;                          \
      }                                                                                               \
    if (task == TN_SAMPLE_VALUES) *(UNIT *)values = value;                                            \
  }                                                                                                   \
  if (task == TN_SAMPLE_GRID_GRADIENT) EACH_CORNER found->dots[corner][i] = total(dots[corner]);

INLINE void TYPED(visit_points)(const tn_sample_task task, const int corners, const bool is_grouped,
                                const tn_sample_tile tile, CORNERS *found) {
  for (int64_t i = 0; i < tile.points; i++) {
    char *pixels[TN_SAMPLE_CORNERS], *values = tile.values.data + i * tile.values.row_step;
    ITEM weights[TN_SAMPLE_CORNERS];
    const bool reaches = found->reaches[i];
    EACH_CORNER {
      pixels[corner] = tile.image.data + found->pixels[corner][i] * tile.image.row_step;
      weights[corner] = found->weights[corner][i];
    }
    if (is_grouped) {
      VISIT_CHANNELS(VECTOR, TYPED(total), tile.channels * (int64_t)sizeof(ITEM) / VECTOR_BYTES, VECTOR_BYTES,
                     VECTOR_BYTES)
    } else {
      VISIT_CHANNELS(ITEM, (ITEM), tile.channels, tile.image.column_step, tile.values.column_step)
    }
  }
}

INLINE void TYPED(visit)(const int corners, const tn_sample_tile *tile, CORNERS *found) {
  TN_UNROLL
  for (tn_sample_task task = TN_SAMPLE_VALUES; task <= TN_SAMPLE_GRID_GRADIENT; task++) {
    if (task == tile->task && tile->is_grouped) TYPED(visit_points)(task, corners, true, *tile, found);
    if (task == tile->task && !tile->is_grouped) TYPED(visit_points)(task, corners, false, *tile, found);
  }
}

static void TYPED(sample)(const tn_sample_tile *tile) {
  alignas(VECTOR_BYTES) AXIS axes[TN_SAMPLE_AXES];
  alignas(VECTOR_BYTES) CORNERS found;
  const int corners = TYPED(find_corners)(tile, axes, &found);
  if (corners == 1) TYPED(visit)(1, tile, &found);
  if (corners == 4) TYPED(visit)(4, tile, &found);
  if (corners == 8) TYPED(visit)(8, tile, &found);
  if (corners == 16) TYPED(visit)(16, tile, &found);
  if (tile->task == TN_SAMPLE_GRID_GRADIENT) TYPED(find_grid_gradient)(tile, axes, &found, corners);
}

#undef VISIT_CHANNELS
#undef VECTOR
#undef AXIS
#undef CORNERS
#undef FLOOR
#undef ROUND
#undef ITEM
#undef SUFFIX

// Unfolding, folding and the positions of maxima, for one type.

#define WIDTH ((int)(VECTOR_BYTES / sizeof(ITEM)))

INLINE void TYPED(move_tap)(const tn_pool_axis *axes, const reach *taps, ITEM *x, ITEM *column, const int64_t stride,
                            const bool folds) {
  const int64_t count = taps[2].end - taps[2].begin;
  for (int64_t d = taps[0].begin, slice = taps[0].position; count > 0 && d < taps[0].end;
       d++, slice += axes[0].stride) {
    for (int64_t h = taps[1].begin, row = taps[1].position; h < taps[1].end; h++, row += axes[1].stride) {
      ITEM *restrict line = x + (slice * axes[1].positions + row) * axes[2].positions + taps[2].position;
      ITEM *restrict own = column + (d * axes[1].windows + h) * axes[2].windows + taps[2].begin;
      for (int64_t i = 0; i < count; i++) {
        if (folds) line[i * stride] += own[i];
        if (!folds) own[i] = line[i * stride];
      }
    }
  }
}

static void TYPED(move)(const tn_pool_axis *axes, char *x, char *columns, bool folds) {
  const int64_t windows = axes[0].windows * axes[1].windows * axes[2].windows, stride = axes[2].stride;
  const bool is_padded = axes[0].padding || axes[1].padding || axes[2].padding;
  if (folds) memset(x, 0, (size_t)(axes[0].positions * axes[1].positions * axes[2].positions) * sizeof(ITEM));
  ITEM *column = (ITEM *)columns;
  reach taps[TN_SPATIAL_AXES];
  for (int64_t d = 0; d < axes[0].taps; d++) {
    taps[0] = reach_of(&axes[0], d);
    for (int64_t h = 0; h < axes[1].taps; h++) {
      taps[1] = reach_of(&axes[1], h);
      for (int64_t w = 0; w < axes[2].taps; w++, column += windows) {
        taps[2] = reach_of(&axes[2], w);
        if (!folds && is_padded) memset(column, 0, (size_t)windows * sizeof(ITEM));
        if (folds && stride == 1) TYPED(move_tap)(axes, taps, (ITEM *)x, column, 1, true);
        if (folds && stride > 1) TYPED(move_tap)(axes, taps, (ITEM *)x, column, stride, true);
        if (!folds && stride == 1) TYPED(move_tap)(axes, taps, (ITEM *)x, column, 1, false);
        if (!folds && stride > 1) TYPED(move_tap)(axes, taps, (ITEM *)x, column, stride, false);
      }
    }
  }
}

// One window of `lanes` adjacent channels. It has no branch on a value, since those cannot be predicted.
INLINE void TYPED(find_maximum)(const tn_pool_axis *axes, const tn_window *window, const ITEM *x, int64_t channels,
                                const int lanes, ITEM *y, int64_t *indices) {
  const int64_t width = axes[2].positions, area = axes[1].positions * width;
  int64_t slice = window[0].first * area + window[1].first * width + window[2].first;
  ITEM largest[WIDTH];
  INTEGER chosen[WIDTH], last_nan[WIDTH];
  for (int lane = 0; lane < lanes; lane++)
    largest[lane] = -INFINITY, chosen[lane] = (INTEGER)slice, last_nan[lane] = -1;
  for (int64_t d = 0; d < window[0].count; d++, slice += axes[0].dilation * area) {
    for (int64_t h = 0, row = slice; h < window[1].count; h++, row += axes[1].dilation * width) {
      for (int64_t w = 0, at = row; w < window[2].count; w++, at += axes[2].dilation) {
        _Pragma("GCC unroll 1") for (int lane = 0; lane < lanes; lane++) {
          const ITEM value = x[at * channels + lane];
          const INTEGER is_larger = -(INTEGER)__builtin_isgreater(value, largest[lane]), before = chosen[lane];
          chosen[lane] = before ^ ((before ^ (INTEGER)at) & is_larger);
          largest[lane] = value > largest[lane] ? value : largest[lane];
          last_nan[lane] = value != value ? (INTEGER)at : last_nan[lane];
        }
      }
    }
  }
  _Pragma("GCC unroll 1") for (int lane = 0; lane < lanes; lane++) {
    y[lane] = last_nan[lane] < 0 ? largest[lane] : (ITEM)NAN;
    indices[lane] = last_nan[lane] < 0 ? chosen[lane] : last_nan[lane];
  }
}

static void TYPED(find_maxima)(const tn_pooled_rows *all, int64_t begin, int64_t end) {
  const tn_pool_axis axes[] = {all->axes[0], all->axes[1], all->axes[2]};
  const int64_t channels = all->channels, plane = axes[0].positions * axes[1].positions * axes[2].positions * channels;
  int64_t h = begin % axes[1].windows, d = begin / axes[1].windows % axes[0].windows;
  const ITEM *x = (const ITEM *)all->x + begin / axes[1].windows / axes[0].windows * plane;
  ITEM *y = (ITEM *)all->y + begin * axes[2].windows * channels;
  int64_t *indices = all->indices + begin * axes[2].windows * channels;
  for (; begin < end; begin++) {
    tn_window window[TN_SPATIAL_AXES] = {all->windows[0][d], all->windows[1][h]};
    for (int64_t w = 0; w < axes[2].windows; w++, y += channels, indices += channels) {
      window[2] = all->windows[2][w];
      if (channels == 1) {
        TYPED(find_maximum)(axes, window, x, 1, 1, y, indices);
        continue;
      }
      int64_t i = 0;
      for (; i + WIDTH <= channels; i += WIDTH)
        TYPED(find_maximum)(axes, window, x + i, channels, WIDTH, y + i, indices + i);
      for (; i < channels; i++) TYPED(find_maximum)(axes, window, x + i, channels, 1, y + i, indices + i);
    }
    if (++h < axes[1].windows) continue;
    h = 0;
    if (++d == axes[0].windows) d = 0, x += plane;
  }
}

#undef WIDTH
#undef ITEM
#undef INTEGER
#undef SUFFIX

// The points are 0, 1, -1, 1/2, -2 and infinity, which lose fewer digits than the usual 2 and -2. The transforms of y
// are taken 15 times over along each axis. Every factor is then exact, and so are convolutions of small integers.
#include "backends/cpu/conv/winograd_kernel.h"

#include "backends/cpu/conv/tile.inc"

#define ITEM float
#define SUFFIX f32
#include "backends/cpu/conv/epilogue.inc"

enum { SIDE = TN_POINTS_A_SIDE, TILE = TN_TILE_SIDE, TAPS = 3 };
enum { FETCHED_BYTES = VECTOR_BYTES * TAPS * TAPS / SIDE };  // of the next channels, for each line of a channel

#define EACH(i, count) TN_UNROLL for (int i = 0; i < (count); i++)  // NOLINT(bugprone-macro-parentheses)

// ---- Along one axis ----

INLINE void x_to_points(floats *to, const floats *x) {
  const floats e0 = x[2] - x[0], e1 = x[3] - x[1], e2 = x[4] - x[2], e3 = x[5] - x[3];
  const floats odd = e1 + 1.5f * x[2], even = e2 + 1.5f * x[3];
  to[0] = e2 + 1.5f * e1 - e0;
  to[1] = even + odd;
  to[2] = even - odd;
  to[3] = e2 + 2 * e1;
  to[4] = e2 - 0.5f * e1;
  to[5] = e3 + 1.5f * e2 - e1;
}

INLINE void w_to_points(floats *to, const floats *w) {
  to[0] = w[0];
  to[1] = w[0] + w[2] + w[1];
  to[2] = w[0] + w[2] - w[1];
  to[3] = w[0] + 0.5f * w[1] + 0.25f * w[2];
  to[4] = w[0] - 2 * w[1] + 4 * w[2];
  to[5] = w[2];
}

INLINE void points_to_y(floats *y, const floats *m) {
  const floats even = 5 * (m[1] - m[2]), odd = 5 * (m[1] + m[2]);
  y[0] = even + m[4] - 16 * m[3] + 15 * m[0];
  y[1] = odd - 2 * m[4] - 8 * m[3];
  y[2] = even + 4 * (m[4] - m[3]);
  y[3] = odd - 8 * m[4] - 2 * m[3] + 15 * m[5];
}

// The transposes of those two.
INLINE void dy_to_points(floats *to, const floats *dy) {
  const floats even = dy[0] + dy[2], odd = dy[1] + dy[3];
  to[0] = 15 * dy[0];
  to[1] = 5 * (odd + even);
  to[2] = 5 * (odd - even);
  to[3] = -2 * (dy[3] + 2 * dy[2] + 4 * dy[1] + 8 * dy[0]);
  to[4] = dy[0] - 2 * dy[1] + 4 * dy[2] - 8 * dy[3];
  to[5] = 15 * dy[3];
}

INLINE void points_to_dw(floats *dw, const floats *m) {
  dw[0] = m[1] + m[2] + m[0] + m[3] + m[4];
  dw[1] = m[1] - m[2] + 0.5f * m[3] - 2 * m[4];
  dw[2] = m[1] + m[2] + m[5] + 0.25f * m[3] + 4 * m[4];
}

// ---- Along both ----

typedef void transform(floats *to, const floats *from);

// Loads a square of vectors and transforms its rows. half[j] is column j of what that gives.
INLINE void transform_rows(transform *along, const int from_side, const int to_side, floats (*half)[SIDE],
                           const char *from, int64_t row_step, int64_t column_step) {
  EACH(i, from_side) {
    floats row[SIDE], result[SIDE];
    __asm__("" : "+r"(from));  // or each of the 36 addresses gets a place on the stack
    EACH(j, from_side) row[j] = *(const floats *)(from + j * column_step);
    along(result, row);
    EACH(j, to_side) half[j][i] = result[j];
    from += row_step;
  }
}

// The reciprocal is near enough that a multiple of 225 gives its exact quotient, unless an addition is fused with this.
INLINE floats unscaled(floats x, floats *check) {
  x *= 1.0f / 225;
  SETTLE(x);
  *check += x * 0;
  return x;
}

INLINE bool is_finite(floats check) { return sum_of_lanes(check) == 0; }

#define EACH_TILE(grid)                                        \
  for (int64_t sample = 0; sample < (grid).samples; sample++)  \
    for (int64_t down = 0; down < (grid).height; down += TILE) \
      for (int64_t across = 0; across < (grid).width; across += TILE)
#define TILE_OFFSET(grid) (sample * (grid).sample_step + down * (grid).row_step + across * (grid).column_step)

INLINE int64_t bytes_of(tn_points points) { return points.columns * (int64_t)sizeof(float); }

INLINE void spread(transform *along, const int side, tn_points to, const char *image, tn_tile_grid grid) {
  const int64_t last = tn_larger(bytes_of(to) - VECTOR_BYTES, 0);
  EACH_TILE(grid) {
    for (int64_t next = 0; next < bytes_of(to); next += VECTOR_BYTES) {
      const int64_t at = tn_smaller(next, last);
      floats half[SIDE][SIDE], column[SIDE];
      transform_rows(along, side, SIDE, half, image + TILE_OFFSET(grid) + at, grid.row_step, grid.column_step);
      char *first = to.data + at;
      EACH(j, SIDE) {
        along(column, half[j]);
        __asm__("" : "+r"(first));
        EACH(i, SIDE) * (floats *)(first + to.point_step * SIDE * i) = column[i];
        first += to.point_step;
      }
    }
    to.data += to.row_step;
  }
}

static void spread_x(tn_points to, const char *x, const tn_tile_grid *grid) { spread(x_to_points, SIDE, to, x, *grid); }

static void spread_dy(tn_points to, const char *dy, const tn_tile_grid *grid) {
  spread(dy_to_points, TILE, to, dy, *grid);
}

INLINE void line_of_w(const int line, floats *points, const char *taps, int64_t step) {
  floats row[TAPS], column[TAPS];
  EACH(j, TAPS) {
    EACH(i, TAPS) column[i] = *(const floats *)(taps + (i * TAPS + j) * step);
    w_to_points(points, column);
    row[j] = points[line];
  }
  w_to_points(points, row);
}

INLINE void spread_line_of_w(const int line, tn_points to, const char *panel, int64_t channels) {
  for (; channels--; to.data += to.row_step, panel += to.row_step * TAPS * TAPS) {
    for (int64_t at = 0; at < bytes_of(to); at += VECTOR_BYTES) {
      floats points[SIDE];
      line_of_w(line, points, panel + at, to.row_step);
      EACH(j, SIDE) * (floats *)(to.data + j * to.point_step + at) = points[j];
    }
  }
}

static void spread_w(tn_points to, const char *panel, int64_t channels, int line) {
  EACH(own, SIDE) if (own == line) spread_line_of_w(own, to, panel, channels);
}

// One line of points, for one vector of filters and the tiles from `first_row` on.
INLINE void multiply_line(const int line, const int64_t step, tn_points to, tn_points x,
                          const tn_table_product *product, int64_t first_row, int64_t at, const char *ahead) {
  const int rows = TILE_VECTORS;
  const int64_t count = product->row_count - first_row;
  const char *tiles[TILE_VECTORS], *taps = product->panel + at;
  floats sums[TILE_VECTORS][SIDE];
  EACH_ROW {
    tiles[row] = x.data + line * SIDE * x.point_step + OWN_ROW * x.row_step;
    EACH(j, SIDE) sums[row][j] = (floats){0};
  }
  for (int64_t left = product->term_count; left--; taps += step * TAPS * TAPS, ahead += FETCHED_BYTES) {
    floats points[SIDE];
    __builtin_prefetch(ahead, 0, 2);
    __builtin_prefetch(ahead + FETCHED_BYTES / 2, 0, 2);
    line_of_w(line, points, taps, step);
    EACH_ROW __asm__("" : "+r"(tiles[row]));
    EACH(j, SIDE) EACH_ROW {
      floats sum = sums[row][j] + *(const float *)(tiles[row] + j * x.point_step) * points[j];
      SETTLE(sum);
      sums[row][j] = sum;
    }
    EACH_ROW tiles[row] += sizeof(float);
  }
  EACH_ROW {
    if (row >= count) break;
    char *first = to.data + line * SIDE * to.point_step + (first_row + row) * to.row_step + at;
    EACH(j, SIDE) {
      floats *sum = (floats *)(first + j * to.point_step);
      *sum = product->accumulates ? *sum + sums[row][j] : sums[row][j];
    }
  }
}

// Its panels have the full width, so that the taps lie at constant offsets.
static void multiply_few(tn_points sums, tn_points x, const tn_table_product *product) {
  const char *ahead = product->ahead ?: product->panel;
  for (int64_t at = 0; at < bytes_of(sums); at += VECTOR_BYTES) {
    EACH(line, SIDE) {
      for (int64_t row = 0; row < product->row_count; row += TILE_VECTORS)
        multiply_line(line, (int64_t)TILE_VECTORS * VECTOR_BYTES, sums, x, product, row, at, ahead);
      ahead += product->term_count * FETCHED_BYTES;
    }
  }
}

static bool collect_y(tn_points from, const tn_conv_epilogue *epilogue, const tn_tile_grid *given) {
  const tn_tile_grid grid = *given;
  const tn_conv_epilogue with = *epilogue;
  floats checks[TILE] = {0};
  EACH_TILE(grid) {
    for (int64_t at = 0; at < bytes_of(from); at += VECTOR_BYTES) {
      floats half[TILE][SIDE], row[TILE];
      transform_rows(points_to_y, SIDE, TILE, half, from.data + at, from.point_step, from.point_step * SIDE);
      EACH(i, TILE) {
        if (down + i >= grid.height) break;
        VECTOR sums[TILE][TILE_VECTORS];
        points_to_y(row, half[i]);
        EACH(j, TILE) sums[j][0] = unscaled(row[j], &checks[j]);
        TYPED(finish)(TILE, 1, sums, &with, TILE_OFFSET(grid) + i * grid.row_step, grid.width - across, at);
      }
    }
    from.data += from.row_step;
  }
  return is_finite(checks[0] + checks[1] + checks[2] + checks[3]);
}

static bool collect_dw(tn_points from, char *panel, int64_t channels, bool accumulates) {
  floats checks[TAPS] = {0};
  for (; channels--; from.data += from.row_step, panel += from.row_step * TAPS * TAPS) {
    for (int64_t at = 0; at < bytes_of(from); at += VECTOR_BYTES) {
      floats half[TAPS][SIDE], row[TAPS];
      transform_rows(points_to_dw, SIDE, TAPS, half, from.data + at, from.point_step, from.point_step * SIDE);
      EACH(i, TAPS) {
        points_to_dw(row, half[i]);
        EACH(j, TAPS) {
          floats *to = (floats *)(panel + (i * TAPS + j) * from.row_step + at), sum = unscaled(row[j], &checks[j]);
          *to = accumulates ? *to + sum : sum;
        }
      }
    }
  }
  return is_finite(checks[0] + checks[1] + checks[2]);
}

const tn_winograd_kernel FOR_ISA(tn_winograd_kernels) = {
    spread_x, spread_dy, spread_w, multiply_few, 2 * (int64_t)TILE_VECTORS, collect_y, collect_dw};

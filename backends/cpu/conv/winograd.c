#include "backends/cpu/conv/winograd.h"

#include "backends/cpu/conv/winograd_kernel.h"
#include "backends/cpu/gemm/tiles.h"
#include "backends/cpu/runtime/staging.h"

enum { TAPS = 9, CHANNELS_FOR_Y = 64, CHANNELS_FOR_W = 48 };

static int64_t channels_at_once(const tn_conv_job *job) { return job->plan.finds_w ? CHANNELS_FOR_W : CHANNELS_FOR_Y; }

static int64_t channels_of(const tn_conv_job *job) { return tn_conv_size(job->plan.x, TN_FILTER); }

static int64_t tiles_in(const tn_part *y) {
  return y->sizes[TN_SAMPLE] * tn_divide_up(y->sizes[TN_HEIGHT], TN_TILE_SIDE) *
         tn_divide_up(y->sizes[TN_WIDTH], TN_TILE_SIDE);
}

// An odd number of cache lines, so that the points fall in different sets.
static int64_t point_step(int64_t rows, int64_t row_step) {
  return tn_round_up(rows * row_step, TN_CACHE_LINE) | TN_CACHE_LINE;
}

static tn_points x_points(const tn_conv_job *job, char *scratch) {
  const int64_t step = job->winograd.x_row_step;
  return (tn_points){scratch + job->winograd.x_at, point_step(job->winograd.tiles, step), step, channels_of(job)};
}

// Those whose rows are like a panel's.
static tn_points panel_points(const tn_conv_job *job, char *data, int64_t rows, const tn_part *y) {
  const int64_t step = job->plan.panel_row_bytes;
  return (tn_points){data, point_step(rows, step), step, tn_round_up(tn_columns_in(y), job->plan.kernel->lanes)};
}

// For a panel of the block, whose rows are `step` apart.
static tn_tile_grid panel_grid(const tn_conv_job *job, const tn_part *y, int64_t step) {
  const int64_t row_step = job->plan.extents[TN_WIDTH] * step;
  return (tn_tile_grid){y->sizes[TN_SAMPLE],
                        y->sizes[TN_HEIGHT],
                        y->sizes[TN_WIDTH],
                        job->plan.extents[TN_HEIGHT] * row_step,
                        row_step,
                        step};
}

void tn_lay_out_winograd(tn_conv_job *job) {
  const int64_t tiles = job->plan.windows / TN_TILE_SIDE / TN_TILE_SIDE, step = job->plan.panel_row_bytes;
  const int64_t w_points = job->plan.finds_w ? TN_POINTS : TN_POINTS_A_SIDE;
  const int64_t x_bytes = tn_capped_product(channels_of(job), job->plan.item);
  job->winograd.tiles = tiles;
  job->winograd.x_row_step = tn_uneven_step(tn_round_up(x_bytes, TN_CACHE_LINE));
  const int64_t x_step = tn_capped_product(tiles, job->winograd.x_row_step) | TN_CACHE_LINE;
  job->winograd.x_at = tn_reserve(&job->scratch_bytes, tn_capped_product(TN_POINTS, x_step));
  job->winograd.y_at = tn_reserve(&job->scratch_bytes, TN_POINTS * point_step(tiles, step));
  job->winograd.w_at = tn_reserve(&job->scratch_bytes, w_points * point_step(channels_at_once(job), step));
}

void tn_list_winograd(tn_conv_job *job) {
  job->windows[0] = job->terms[0] = 0;
  tn_extend_offsets(job->windows, 1, job->winograd.tiles, job->winograd.x_row_step);
  tn_extend_offsets(job->terms, 1, channels_of(job), job->plan.item);
}

void tn_winograd_x(const tn_conv_job *job, char *scratch, const tn_part *y) {
  const int64_t *steps = job->plan.x_steps;
  const tn_tile_grid grid = {y->sizes[TN_SAMPLE], y->sizes[TN_HEIGHT], y->sizes[TN_WIDTH],
                             steps[TN_SAMPLE],    steps[TN_HEIGHT],    steps[TN_WIDTH]};
  tn_winograd_kernels()->spread_x(x_points(job, scratch), ((tn_conv_worker *)scratch)->x, &grid);
}

// For the channels that `product` has, which x begins with.
static void multiply_points(const tn_conv_job *job, tn_points sums, tn_points x, tn_points w,
                            tn_table_product product) {
  const char *panel = product.panel, *ahead = product.ahead;
  product.ahead_bytes /= TN_POINTS;
  for (int point = 0; point < TN_POINTS; point++) {
    if (point % TN_POINTS_A_SIDE == 0)
      tn_winograd_kernels()->spread_w(w, panel, product.term_count, point / TN_POINTS_A_SIDE);
    product.x = x.data + point * x.point_step;
    product.panel = w.data + point % TN_POINTS_A_SIDE * w.point_step;
    product.sums = sums.data + point * sums.point_step;
    product.ahead = ahead ? ahead + point * product.ahead_bytes : NULL;
    job->plan.multiply(&product);
  }
}

// The whole convolution decides, since the workers choose the blocks and the two kernels may round differently.
static bool has_few_tiles(const tn_conv_plan *plan) {
  tn_part whole;
  for (int axis = 0; axis < TN_CONV_RANK; axis++) whole.sizes[axis] = tn_conv_size(plan->y, axis);
  return tiles_in(&whole) <= tn_winograd_kernels()->few_tiles &&
         plan->extents[TN_FILTER] == plan->kernel->lanes * plan->kernel->most_vectors;
}

void tn_winograd_y(tn_conv_job *job, char *scratch, const tn_part *y, tn_table_product product) {
  const tn_winograd_kernel *kernel = tn_winograd_kernels();
  const tn_points sums = panel_points(job, scratch + job->winograd.y_at, job->winograd.tiles, y);
  const tn_points w = panel_points(job, scratch + job->winograd.w_at, channels_at_once(job), y);
  tn_points x = x_points(job, scratch);
  const bool has_few = has_few_tiles(&job->plan);
  const char *const end = product.ahead + product.ahead_bytes;
  tn_table_product each = {
      .rows = job->windows, job->terms, tiles_in(y), .columns = w.columns, w.row_step, product.panel};
  for (int64_t left = x.columns, steps = tn_divide_up(left, channels_at_once(job)); steps; steps--) {
    left -= each.term_count = left / steps;
    const char *next = each.panel + each.term_count * TAPS * w.row_step;
    each.ahead_bytes = tn_smaller(next - each.panel, end - next);
    each.ahead = each.ahead_bytes ? next : NULL;
    has_few ? kernel->multiply_few(sums, x, &each) : multiply_points(job, sums, x, w, each);
    x.data += each.term_count * job->plan.item;
    each.panel = next;
    each.accumulates = true;
  }
  const tn_tile_grid grid = panel_grid(job, y, 1);
  if (!kernel->collect_y(sums, product.epilogue, &grid)) job->has_overflowed = true;
}

void tn_winograd_w(tn_conv_job *job, char *scratch, const tn_part *y, tn_table_product product) {
  const tn_winograd_kernel *kernel = tn_winograd_kernels();
  const tn_points x = x_points(job, scratch),
                  dy = panel_points(job, scratch + job->winograd.y_at, job->winograd.tiles, y);
  const tn_points sums = panel_points(job, scratch + job->winograd.w_at, channels_at_once(job), y);
  const tn_tile_grid grid = panel_grid(job, y, dy.row_step);
  kernel->spread_dy(dy, product.panel, &grid);
  tn_table_product each = {.terms = job->windows, .term_count = tiles_in(y), dy.columns, dy.row_step};
  for (int64_t first = 0; first < x.columns; first += each.row_count) {
    char *panel = product.sums + first * TAPS * dy.row_step;
    each.rows = job->terms + first;
    each.row_count = tn_smaller(x.columns - first, channels_at_once(job));
    each.ahead_bytes = each.row_count * TAPS * dy.row_step / TN_POINTS;
    for (int point = 0; point < TN_POINTS; point++) {
      each.x = x.data + point * x.point_step;
      each.panel = dy.data + point * dy.point_step;
      each.sums = sums.data + point * sums.point_step;
      each.ahead = panel + point * each.ahead_bytes;
      job->plan.multiply(&each);
    }
    if (!kernel->collect_dw(sums, panel, each.row_count, product.accumulates)) job->has_overflowed = true;
  }
}

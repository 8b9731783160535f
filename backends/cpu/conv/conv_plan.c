#include "backends/cpu/conv/conv_plan.h"

#include "backends/cpu/conv/conv_axes.h"
#include "backends/cpu/gemm/tiles.h"
#include "core/base/memory.h"

enum {
  MOST_WINDOWS = 800,
  FEWEST_WINDOWS = 200,      // that are worth reading the whole weight for
  STAGED_BYTES = 128 << 10,  // which stay in L2 while the panels pass by
  L1_BYTES = 36 << 10,
  FEWEST_SLAB_BYTES = 256,
  MOST_TILES = 56,
  MOST_TILES_ACROSS = 8,  // or twice that where lines are transposed
  FEWEST_WINOGRAD_CHANNELS = 16,
  WINOGRAD_WEIGHT_COST = 200,  // of transforming a filter's channel, in products
  MOST_PADDING_IN_PLACE = 1 << 12,
  TASKS_FOR_EACH_WORKER = 8,  // that even out without any care
};

// ---- The method ----

static int64_t most_padding(const tn_conv_plan *plan) {
  int64_t most = 0;
  for (int axis = DEPTH; axis <= WIDTH; axis++) {
    tn_reach reach = reach_of(plan, axis, 0, tn_conv_size(plan->y, axis));
    most = tn_larger(most, reach.size_inside ? reach.size - reach.size_inside : INT64_MAX);
  }
  return most;
}

static bool suits_depthwise(const tn_conv_plan *plan) {
  return !plan->finds_w && plan->x->dtype == plan->dtype && tn_conv_size(plan->y, FILTER) == 1 &&
         tn_conv_size(plan->y, GROUP) >= plan->kernel->lanes && plan->terms <= TN_MOST_DEPTHWISE_TAPS &&
         tn_conv_size(plan->x, CHANNEL) == 1 && is_adjacent(plan->x, GROUP) && is_adjacent(plan->y, GROUP) &&
         (!plan->residual || is_adjacent(plan->residual, GROUP)) && most_padding(plan) <= MOST_PADDING_IN_PLACE;
}

static bool suits_winograd(const tn_conv_plan *plan) {
  bool suits = !plan->shuns_winograd && plan->dtype == TN_F32 && tn_conv_size(plan->w, DEPTH) == 1 &&
               tn_conv_size(plan->y, DEPTH) == 1 && tn_conv_size(plan->x, CHANNEL) >= FEWEST_WINOGRAD_CHANNELS &&
               tn_conv_size(plan->y, FILTER) >= FEWEST_WINOGRAD_CHANNELS;
  double windows = (double)tn_conv_size(plan->y, SAMPLE), tiles = windows;
  for (int axis = HEIGHT; axis <= WIDTH; axis++) {
    const tn_sliding *sliding = &plan->axes[axis - DEPTH];
    suits &= tn_conv_size(plan->w, axis) == 3 && sliding->stride == 1 && sliding->dilation == 1;
    windows *= (double)tn_conv_size(plan->y, axis);
    tiles *= (double)tn_divide_up(tn_conv_size(plan->y, axis), TN_TILE_SIDE);
  }
  return suits && tiles * TN_POINTS + WINOGRAD_WEIGHT_COST < windows * 8;  // of 9, since it has other costs
}

static tn_conv_method choose_method(const tn_conv_plan *plan) {
  const int64_t most_columns = plan->kernel->lanes * plan->kernel->most_vectors;
  if (2 * tn_conv_size(plan->y, FILTER) < tn_smaller(tn_conv_size(plan->y, GROUP) + 1, most_columns))
    return suits_depthwise(plan) ? TN_DEPTHWISE : TN_DIAGONAL;
  if (suits_winograd(plan)) return TN_WINOGRAD;
  const bool has_pairs = plan->x->dtype == TN_BF16 && tn_conv_size(plan->x, CHANNEL) % 2 == 0 && !plan->finds_w;
  return has_pairs && tn_conv_pairs_kernel()->multiply ? TN_PAIRS : TN_DIRECT;
}

// ---- The pieces ----

// Each line of x serves several lines of y, so it should stay in L1. Where that takes narrow slabs, it is better to
// read all the channels in their order.
static int64_t most_depthwise_vectors(const tn_conv_plan *plan) {
  const int64_t positions = tn_conv_size(plan->x, WIDTH) * tn_conv_size(plan->w, HEIGHT) + tn_conv_size(plan->y, WIDTH);
  const int64_t bytes = L1_BYTES / (positions + plan->terms) & -FEWEST_SLAB_BYTES / 2;
  const bool has_slabs = bytes >= FEWEST_SLAB_BYTES && tn_conv_size(plan->y, GROUP) % plan->kernel->lanes == 0;
  return has_slabs ? bytes / plan->item / plan->kernel->lanes : INT64_MAX;
}

// The fewest panels, all of about one width.
static void choose_panels(tn_conv_plan *plan) {
  const int along = tn_columns_are_groups(plan) ? GROUP : FILTER;
  int64_t vectors = tn_divide_up(tn_conv_size(plan->y, along), plan->kernel->lanes);
  const int64_t most = plan->method == TN_DEPTHWISE ? most_depthwise_vectors(plan) : plan->kernel->most_vectors;
  vectors = tn_divide_up(vectors, tn_divide_up(vectors, most));
  plan->extents[GROUP] = plan->extents[FILTER] = 1;
  plan->extents[along] = vectors * plan->kernel->lanes;
  plan->panel_row_bytes = plan->extents[along] * plan->item;
  plan->slabs = tn_divide_up(tn_conv_size(plan->y, GROUP), plan->extents[GROUP]);
  plan->panels = tn_divide_up(tn_conv_size(plan->y, FILTER), plan->extents[FILTER]);
}

static int64_t units_along(const tn_conv_plan *plan, int axis) {
  return tn_divide_up(tn_conv_size(plan->y, axis), unit_of(plan, axis));
}

static int64_t pieces_along(const tn_conv_plan *plan, int axis) {
  return tn_divide_up(tn_conv_size(plan->y, axis), plan->extents[axis]);
}

// Returns how many units each piece has.
static int64_t cut(tn_conv_plan *plan, int axis, int64_t pieces) {
  const int64_t units = tn_divide_up(units_along(plan, axis), pieces);
  plan->extents[axis] = units * unit_of(plan, axis);
  return units;
}

static void count_blocks(tn_conv_plan *plan) {
  plan->windows = plan->blocks = 1;
  EACH_WINDOW_AXIS plan->windows *= plan->extents[*axis], plan->blocks *= pieces_along(plan, *axis);
}

// An axis is cut only if those outside it have one window to a block, so a short block's windows are the first of a
// whole one's. Winograd's blocks are squarer, and find their windows by steps.
static void choose_blocks(tn_conv_plan *plan) {
  int64_t most = STAGED_BYTES / plan->item / plan->extents[GROUP] / tn_conv_size(plan->x, CHANNEL);
  for (int axis = 0; axis < TN_SPATIAL_AXES; axis++) most /= plan->axes[axis].stride;
  most = tn_smaller(tn_larger(most, FEWEST_WINDOWS), MOST_WINDOWS);
  if (plan->method == TN_WINOGRAD) most = MOST_TILES;
  EACH_WINDOW_AXIS {
    const bool is_narrowed = plan->method == TN_WINOGRAD && *axis == WIDTH;
    const int64_t room = is_narrowed ? MOST_TILES_ACROSS << is_adjacent(plan->x, WIDTH) : most;
    const int64_t pieces = tn_divide_up(units_along(plan, *axis), room), units = cut(plan, *axis, pieces);
    most = pieces == 1 || is_narrowed ? most / units : 1;
  }
  count_blocks(plan);
}

// Workers share out the panels where the weight is the larger part of the memory, and the blocks otherwise.
static void even_out_blocks(tn_conv_plan *plan) {
  const int64_t workers = plan->workers, panels = plan->slabs * plan->panels;
  const bool is_heavy = plan->w->layout.count > plan->y->layout.count + plan->x->layout.count;
  const int64_t tasks = plan->blocks * (is_heavy ? panels : 1);
  if (tasks % workers == 0 || tasks >= workers * TASKS_FOR_EACH_WORKER) return;
  const int *axis = window_axes + 3;
  while (axis > window_axes && plan->extents[*axis] == unit_of(plan, *axis)) axis--;
  const int64_t others = tasks / pieces_along(plan, *axis);
  cut(plan, *axis, tn_divide_up(tn_round_up(tasks, workers), others));
  count_blocks(plan);
}

int64_t tn_uneven_step(int64_t bytes) { return bytes % (8 * (int64_t)TN_CACHE_LINE) ? bytes : bytes + TN_CACHE_LINE; }

static bool reads_x_in_place(const tn_conv_plan *plan) {
  return plan->method == TN_DEPTHWISE || (plan->method <= TN_PAIRS && !plan->finds_w && is_adjacent(plan->x, CHANNEL) &&
                                          plan->x->dtype == factor_dtype(plan) && most_padding(plan) == 0);
}

static void lay_out_staging(tn_conv_plan *plan) {
  const int *order = stages_channels_last(plan) ? (const int[]){GROUP, CHANNEL, WIDTH, HEIGHT, DEPTH, SAMPLE}
                                                : (const int[]){GROUP, WIDTH, HEIGHT, DEPTH, CHANNEL, SAMPLE};
  int64_t bytes = tn_item_bytes(factor_dtype(plan));
  for (const int *axis = order; axis < order + RANK; axis++) {
    int64_t size = *axis == CHANNEL ? tn_conv_size(plan->x, CHANNEL) : plan->extents[*axis];
    if (*axis >= DEPTH) size = reach_of(plan, *axis, 0, size).size;
    if (size > 1) bytes = tn_uneven_step(bytes);
    plan->x_steps[*axis] = bytes;
    bytes = tn_smaller(tn_saturating_multiply(bytes, size), TN_MAX_COUNT);
  }
  plan->staged_bytes = tn_round_up(bytes, TN_CACHE_LINE);
}

void tn_plan_conv(tn_conv_plan *plan) {
  plan->dtype = tn_working_dtype(plan->x->dtype);
  plan->item = tn_item_bytes(plan->dtype);
  plan->kernel = &tn_conv_kernels()->by_dtype[plan->dtype];
  plan->terms = plan->w->layout.count / tn_conv_size(plan->y, GROUP) / tn_conv_size(plan->y, FILTER);
  plan->method = TN_DIRECT;  // whose reach the choice looks at
  plan->method = choose_method(plan);
  plan->multiply = plan->method == TN_PAIRS      ? tn_conv_pairs_kernel()->multiply
                   : tn_columns_are_groups(plan) ? plan->kernel->multiply_diagonal
                                                 : plan->kernel->multiply;
  if (plan->method == TN_PAIRS) plan->terms /= 2;
  choose_panels(plan);
  choose_blocks(plan);
  if (!plan->finds_w) even_out_blocks(plan);
  plan->staged_bytes = 0;
  for (int axis = 0; axis < RANK; axis++) plan->x_steps[axis] = step_of(plan->x, axis);
  if (!reads_x_in_place(plan)) lay_out_staging(plan);
}

static void choose_piece(const tn_conv_plan *plan, tn_part *y, int axis, int64_t piece) {
  y->first[axis] = piece * plan->extents[axis];
  y->sizes[axis] = tn_smaller(plan->extents[axis], tn_conv_size(plan->y, axis) - y->first[axis]);
}

tn_part tn_part_of_y(const tn_conv_plan *plan, int64_t slab, int64_t panel, int64_t block) {
  tn_part y;
  choose_piece(plan, &y, GROUP, slab);
  choose_piece(plan, &y, FILTER, panel);
  EACH_WINDOW_AXIS {
    const int64_t pieces = pieces_along(plan, *axis);
    choose_piece(plan, &y, *axis, block % pieces);
    block /= pieces;
  }
  return y;
}

// ---- Tables ----

static void list_block(const tn_conv_plan *plan, const int64_t *steps, int64_t *offsets) {
  int64_t count = 1;
  offsets[0] = 0;
  EACH_WINDOW_AXIS {
    tn_extend_offsets(offsets, count, plan->extents[*axis], steps[*axis]);
    count *= plan->extents[*axis];
  }
}

void tn_list_windows(const tn_conv_plan *plan, int64_t *offsets) {
  int64_t steps[RANK];
  EACH_WINDOW_AXIS steps[*axis] = plan->x_steps[*axis] * (*axis == SAMPLE ? 1 : plan->axes[*axis - DEPTH].stride);
  list_block(plan, steps, offsets);
}

void tn_list_terms(const tn_conv_plan *plan, int64_t *offsets) {
  int64_t count = 1;
  offsets[0] = 0;
  for (int axis = WIDTH; axis >= DEPTH; count *= tn_conv_size(plan->w, axis--)) {
    tn_extend_offsets(offsets, count, tn_conv_size(plan->w, axis),
                      plan->axes[axis - DEPTH].dilation * plan->x_steps[axis]);
  }
  tn_extend_offsets(offsets, count, plan->terms / count, plan->x_steps[CHANNEL] * (plan->method == TN_PAIRS ? 2 : 1));
}

void tn_list_results(const tn_conv_plan *plan, const tn_tensor *like_y, int64_t *offsets) {
  int64_t steps[RANK];
  list_panel_steps(plan, steps);
  for (int axis = 0; like_y && axis < RANK; axis++) steps[axis] = step_of(like_y, axis);
  list_block(plan, steps, offsets);
}

// The terms come in runs of `inner` that have one tap along the axis.
static uint64_t terms_outside(const tn_conv_plan *plan, int axis, int64_t window, int64_t inner) {
  const tn_reach reach = reach_of(plan, axis, window, 1);
  uint64_t bits = 0;
  for (int64_t term = 0, tap = 0; reach.size_inside < reach.size && term < plan->terms; term += inner) {
    const int64_t position = reach.first + tap * plan->axes[axis - DEPTH].dilation;
    if (position < 0 || position >= tn_conv_size(plan->x, axis)) bits |= UINT64_MAX >> (64 - inner) << term;
    if (++tap == tn_conv_size(plan->w, axis)) tap = 0;
  }
  return bits;
}

void tn_list_padding(const tn_conv_plan *plan, const tn_part *y, uint64_t *is_outside) {
  int64_t count = 1, inner = 1;
  is_outside[0] = 0;
  EACH_WINDOW_AXIS {
    for (int64_t i = y->sizes[*axis]; i--;) {
      const uint64_t own = *axis == SAMPLE ? 0 : terms_outside(plan, *axis, y->first[*axis] + i, inner);
      for (int64_t each = 0; each < count; each++) is_outside[i * count + each] = is_outside[each] | own;
    }
    count *= y->sizes[*axis];
    inner *= tn_conv_size(plan->w, *axis);
  }
}

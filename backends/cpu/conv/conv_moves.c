// Moves the pieces of a convolution to and from the kernel's buffers.
#include <string.h>

#include "backends/cpu/conv/conv_axes.h"
#include "backends/cpu/conv/transpose_kernel.h"
#include "backends/cpu/gemm/tile_copy.h"

enum { FETCHED_BYTES = 512 };  // a longer line is fetched along its length

static char *start_of(const tn_tensor *tensor, const int64_t *first) {
  char *start = tn_data(tensor);
  for (int axis = 0; axis < RANK; axis++) start += first[axis] * step_of(tensor, axis);
  return start;
}

typedef struct {
  char *data;
  tn_dtype dtype;
  int64_t steps[RANK];
  bool has_pairs;  // of channels, which are adjacent, and which the channel's step goes over
} buffer;

static void add_loop(tn_loops *nest, int own, int64_t size, int64_t own_step, int64_t other_step) {
  if (size == 1) return;
  int64_t *steps = tn_loops_add(nest, size);
  steps[own] = own_step;
  steps[!own] = other_step;
}

// Takes the loop in which an operand has this step out of the nest.
static bool take_loop(tn_loops *nest, int operand, int64_t step, tn_loop *taken) {
  for (tn_loop *loop = nest->loops; loop < nest->loops + nest->depth; loop++) {
    if (loop->size == 1 || loop->steps[operand] != step) continue;
    *taken = *loop;
    loop->size = 1;
    return true;
  }
  return false;
}

// Or TN_TRANSPOSITIONS if there is no kernel.
static tn_transposition transposition_for(tn_dtype own, tn_dtype other, bool to_buffer) {
  if (own == TN_F32) return to_buffer ? TN_READ_F32 : TN_WRITE_F32;
  if (own == TN_BF16) return other == TN_BF16 ? TN_READ_PAIRS : to_buffer ? TN_READ_BF16 : TN_WRITE_BF16;
  return own == TN_F16 && to_buffer ? TN_READ_F16 : TN_TRANSPOSITIONS;
}

// Returns false, with nothing moved, unless the nest is a transposition that has a kernel. `own` is the tensor.
static bool transpose(const tn_loops *given, char *const *starts, const tn_dtype *dtypes, int own) {
  const tn_transpose_kernel *kernel = tn_transpose_kernels();
  const tn_transposition kind = transposition_for(dtypes[own], dtypes[!own], own == TN_FROM);
  tn_loops nest = *given;
  tn_loop along, across;
  tn_loops_sort(&nest, own);
  tn_loops_merge(&nest);
  if (kind == TN_TRANSPOSITIONS || !take_loop(&nest, own, tn_item_bytes(dtypes[own]), &along) ||
      !take_loop(&nest, !own, tn_item_bytes(dtypes[!own]), &across) || (kind == TN_READ_PAIRS && across.size % 2)) {
    return false;
  }
  const int64_t joined = kind == TN_READ_PAIRS ? 2 : 1;
  tn_lines lines = {.tensor_step = across.steps[own] * joined, along.steps[!own], across.size / joined, along.size};
  if (lines.lines < kernel->fewest || lines.length < kernel->fewest) return false;
  tn_loops_merge(&nest);
  tn_cursor cursor;
  tn_cursor_seek(&cursor, &nest, 0);
  for (int64_t left = tn_loops_count(&nest); left; left--) {
    lines.tensor = starts[own] + cursor.offsets[own];
    lines.buffer = starts[!own] + cursor.offsets[!own];
    tn_cursor_next(&cursor, &nest);
    lines.ahead = lines.length * along.steps[own] > FETCHED_BYTES || left == 1
                      ? FETCHED_BYTES / 2
                      : starts[own] + cursor.offsets[own] - lines.tensor;
    kernel->by_kind[kind](&lines);
  }
  return true;
}

static void move(const tn_tensor *tensor, const tn_part *part, const buffer *other, bool to_buffer) {
  const int own = to_buffer ? TN_FROM : TN_TO;
  char *starts[2];
  tn_dtype dtypes[2];
  starts[own] = start_of(tensor, part->first);
  dtypes[own] = tensor->dtype;
  starts[!own] = other->data;
  dtypes[!own] = other->dtype;
  tn_loops nest;
  tn_loops_start(&nest, 2);
  for (int axis = RANK; axis--;) {
    const int64_t inner = other->has_pairs && axis == CHANNEL ? 2 : 1, step = step_of(tensor, axis);
    add_loop(&nest, own, inner, step, tn_item_bytes(other->dtype));
    add_loop(&nest, own, part->sizes[axis] / inner, inner * step, other->steps[axis]);
  }
  tn_loops_run_forward(&nest, own, starts);  // a weight whose taps are reversed is still read in runs
  if (!transpose(&nest, starts, dtypes, own)) tn_copy_tile(&nest, starts, dtypes, own);
}

static bool has_spare_lanes(const tn_conv_plan *plan, const tn_part *y) {
  return tn_columns_in(y) % plan->kernel->lanes;
}

// Of one sample whose channels are last, from `axis` inwards.
static void clear_padding(const tn_conv_plan *plan, const tn_reach *reaches, int axis, char *staged) {
  const tn_reach *reach = &reaches[axis];
  const int64_t step = plan->x_steps[axis], first = reach->first_inside - reach->first,
                end = first + reach->size_inside;
  if (first) memset(staged, 0, (size_t)(first * step));
  if (end < reach->size) memset(staged + end * step, 0, (size_t)((reach->size - end) * step));
  for (int64_t i = first; axis < WIDTH && i < end; i++) clear_padding(plan, reaches, axis + 1, staged + i * step);
}

const char *tn_reach_x(const tn_conv_plan *plan, const tn_part *y, char *staged) {
  tn_part x = *y;
  tn_reach reaches[RANK];
  x.first[CHANNEL] = 0;
  x.sizes[CHANNEL] = tn_conv_size(plan->x, CHANNEL);
  bool is_padded = false, is_empty = false;
  int64_t offset = 0;
  for (int axis = DEPTH; axis <= WIDTH; axis++) {
    const tn_reach reach = reaches[axis] = reach_of(plan, axis, y->first[axis], y->sizes[axis]);
    x.first[axis] = reach.first_inside;
    x.sizes[axis] = reach.size_inside;
    is_padded |= reach.size_inside < reach.size;
    is_empty |= reach.size_inside == 0;
    if (!is_empty || !plan->staged_bytes) offset += (reach.first_inside - reach.first) * plan->x_steps[axis];
  }
  if (!plan->staged_bytes) return start_of(plan->x, x.first) - offset;
  if (is_empty || (is_padded && !stages_channels_last(plan)) ||
      (plan->method == TN_DIAGONAL && has_spare_lanes(plan, y))) {
    memset(staged, 0, (size_t)plan->staged_bytes);
  } else if (is_padded) {
    for (int64_t i = 0; i < x.sizes[SAMPLE]; i++)
      clear_padding(plan, reaches, DEPTH, staged + i * plan->x_steps[SAMPLE]);
  }
  buffer to = {staged + offset, factor_dtype(plan), .has_pairs = false};
  memcpy(to.steps, plan->x_steps, sizeof to.steps);
  if (!is_empty) move(plan->x, &x, &to, true);
  return staged;
}

char *tn_part_in_place(const tn_conv_plan *plan, const tn_tensor *like_y, const tn_part *y) {
  const bool fits = like_y->dtype == plan->dtype && is_adjacent(like_y, tn_columns_are_groups(plan) ? GROUP : FILTER) &&
                    (plan->method == TN_DEPTHWISE || !has_spare_lanes(plan, y));
  return fits ? start_of(like_y, y->first) : NULL;
}

void tn_move_y(const tn_conv_plan *plan, const tn_tensor *like_y, const tn_part *y, char *panel, bool to_panel) {
  buffer other = {panel, plan->dtype, .has_pairs = false};
  const int64_t bytes = list_panel_steps(plan, other.steps);
  const bool has_spare_windows = y->sizes[HEIGHT] % unit_of(plan, HEIGHT) || y->sizes[WIDTH] % unit_of(plan, WIDTH);
  if (to_panel && (has_spare_lanes(plan, y) || has_spare_windows)) memset(panel, 0, (size_t)bytes);
  move(like_y, y, &other, to_panel);
}

void tn_move_w(const tn_conv_plan *plan, const tn_part *y, char *panel, bool to_panel) {
  tn_part w = {{y->first[GROUP], y->first[FILTER]}, {y->sizes[GROUP], y->sizes[FILTER]}};
  buffer other = {panel, factor_dtype(plan), {plan->item, plan->item}, plan->method == TN_PAIRS};
  int64_t bytes = plan->panel_row_bytes;
  for (int axis = WIDTH; axis >= CHANNEL; bytes *= w.sizes[axis--]) {
    w.sizes[axis] = tn_conv_size(plan->w, axis);
    other.steps[axis] = bytes;
  }
  if (to_panel && has_spare_lanes(plan, y)) memset(panel, 0, (size_t)(plan->terms * plan->panel_row_bytes));
  move(plan->w, &w, &other, to_panel);
}

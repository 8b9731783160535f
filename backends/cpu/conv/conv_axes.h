// What conv_plan.c and conv_moves.c know of a plan's axes.
#ifndef TENUTO_BACKENDS_CPU_CONV_CONV_AXES_H
#define TENUTO_BACKENDS_CPU_CONV_CONV_AXES_H

#include "backends/cpu/conv/conv_plan.h"
#include "backends/cpu/conv/winograd_kernel.h"

enum { SAMPLE, GROUP, CHANNEL, DEPTH, HEIGHT, WIDTH, FILTER = CHANNEL, RANK = TN_CONV_RANK };

// The innermost comes first.
static const int window_axes[] = {WIDTH, HEIGHT, DEPTH, SAMPLE};
#define EACH_WINDOW_AXIS for (const int *axis = window_axes; axis < window_axes + 4; axis++)

static inline int64_t step_of(const tn_tensor *tensor, int axis) {
  return tn_conv_size(tensor, axis) > 1 ? tensor->layout.axes[axis].stride * tn_item_bytes(tensor->dtype) : 0;
}

static inline bool is_adjacent(const tn_tensor *tensor, int axis) {
  return step_of(tensor, axis) == tn_item_bytes(tensor->dtype);
}

// How many windows are computed together along an axis.
static inline int64_t unit_of(const tn_conv_plan *plan, int axis) {
  return plan->method == TN_WINOGRAD && axis >= HEIGHT ? TN_TILE_SIDE : 1;
}

static inline tn_reach reach_of(const tn_conv_plan *plan, int axis, int64_t first, int64_t windows) {
  return tn_reach_of(plan->axes[axis - DEPTH], tn_conv_size(plan->w, axis), first,
                     tn_round_up(windows, unit_of(plan, axis)), tn_conv_size(plan->x, axis));
}

// Of x and w in the buffers.
static inline tn_dtype factor_dtype(const tn_conv_plan *plan) {
  return plan->method == TN_PAIRS ? TN_BF16 : plan->dtype;
}

// Where it can, it leaves the channels where x has them, so that staging transposes nothing.
static inline bool stages_channels_last(const tn_conv_plan *plan) {
  return plan->method != TN_DIRECT || is_adjacent(plan->x, CHANNEL);
}

// Of y in a panel. Returns the panel's bytes.
static inline int64_t list_panel_steps(const tn_conv_plan *plan, int64_t *steps) {
  int64_t bytes = plan->panel_row_bytes;
  steps[GROUP] = steps[FILTER] = plan->item;
  EACH_WINDOW_AXIS steps[*axis] = bytes, bytes *= plan->extents[*axis];
  return bytes;
}

#endif

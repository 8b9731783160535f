// How a convolution is cut up, and how its pieces move to and from the kernel's buffers.
//
// The columns of a panel are filters of one group or, where groups have few filters, one filter of several groups. A
// slab is the groups that panels share. A block is some of the windows, of one sample or of a few. For a slab and a
// block, what the windows reach of x is staged once, with its padding, unless the kernel can read it in place.
#ifndef TENUTO_BACKENDS_CPU_CONV_CONV_PLAN_H
#define TENUTO_BACKENDS_CPU_CONV_CONV_PLAN_H

#include "backends/cpu/conv/conv_kernel.h"
#include "core/kernels/conv.h"

// The axes of y. The third is x's channel.
enum { TN_SAMPLE, TN_GROUP, TN_FILTER, TN_DEPTH, TN_HEIGHT, TN_WIDTH };

// Part of a tensor.
typedef struct {
  int64_t first[TN_CONV_RANK], sizes[TN_CONV_RANK];
} tn_part;

typedef enum {
  TN_DIRECT,     // a panel's columns are filters
  TN_PAIRS,      // the same, with two bfloat16 channels in each term
  TN_WINOGRAD,   // the same, through 36 products for each tile of windows
  TN_DIAGONAL,   // a panel's columns are groups
  TN_DEPTHWISE,  // the same in wide panels, where every operand is used in place
} tn_conv_method;

typedef struct {
  const tn_tensor *x, *w, *y, *residual;  // the last may be NULL
  const tn_sliding *axes;
  bool finds_w, shuns_winograd;
  int workers;

  tn_conv_method method;
  const tn_conv_kernel *kernel;
  void (*multiply)(const tn_table_product *product);
  tn_dtype dtype;  // of the sums
  int64_t item, panel_row_bytes;
  int64_t terms, windows;         // of a filter, and of a whole block
  int64_t extents[TN_CONV_RANK];  // of the part of y that a block has in a panel
  int64_t slabs, panels, blocks;
  int64_t x_steps[TN_CONV_RANK], staged_bytes;  // which are 0 if x is read in place
} tn_conv_plan;

static inline int64_t tn_conv_size(const tn_tensor *tensor, int axis) { return tensor->layout.axes[axis].size; }

static inline bool tn_columns_are_groups(const tn_conv_plan *plan) { return plan->method >= TN_DIAGONAL; }

// Fills in the rest from the fields before the method. The workers change nothing that decides the bits of a result.
void tn_plan_conv(tn_conv_plan *plan);

// Long even steps would crowd a few sets of the cache, so they get another line.
int64_t tn_uneven_step(int64_t bytes);

// The offsets of a block's windows and of a filter's terms, from where tn_reach_x points.
void tn_list_windows(const tn_conv_plan *plan, int64_t *offsets);
void tn_list_terms(const tn_conv_plan *plan, int64_t *offsets);

// Those of a block's windows in a tensor like y, or with NULL in a panel.
void tn_list_results(const tn_conv_plan *plan, const tn_tensor *like_y, int64_t *offsets);

tn_part tn_part_of_y(const tn_conv_plan *plan, int64_t slab, int64_t panel, int64_t block);

static inline int64_t tn_columns_in(const tn_part *y) { return y->sizes[TN_GROUP] * y->sizes[TN_FILTER]; }

static inline int64_t tn_windows_in(const tn_part *y) {
  return y->sizes[TN_SAMPLE] * y->sizes[TN_DEPTH] * y->sizes[TN_HEIGHT] * y->sizes[TN_WIDTH];
}

// For each window of a part, one bit for each term that lies in the padding.
void tn_list_padding(const tn_conv_plan *plan, const tn_part *y, uint64_t *is_outside);

// Where the first window of a part begins: in x itself, or in `staged`, which it fills.
const char *tn_reach_x(const tn_conv_plan *plan, const tn_part *y, char *staged);

// Where a part begins in a tensor like y, or NULL if the kernel cannot use it in place.
char *tn_part_in_place(const tn_conv_plan *plan, const tn_tensor *like_y, const tn_part *y);

// These move what belongs to a part of y. A panel has a row for each window of a whole block, or for each term.
void tn_move_y(const tn_conv_plan *plan, const tn_tensor *like_y, const tn_part *y, char *panel, bool to_panel);
void tn_move_w(const tn_conv_plan *plan, const tn_part *y, char *panel, bool to_panel);

#endif

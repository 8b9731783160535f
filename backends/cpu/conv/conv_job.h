// What the drivers of y and of the weight's gradient share: a plan, its memory, and the products of one block.
//
// For y the kernel's rows are windows and its terms a filter's, and for w the two change places.
#ifndef TENUTO_BACKENDS_CPU_CONV_CONV_JOB_H
#define TENUTO_BACKENDS_CPU_CONV_CONV_JOB_H

#include "backends/cpu/conv/conv_plan.h"

// The head of a worker's scratch.
typedef struct {
  int64_t held;   // which block and slab it has x of, or -1
  const char *x;  // as the products read it
} tn_conv_worker;

typedef struct {
  tn_conv_plan plan;
  int64_t *windows, *terms;  // for Winograd's method, the tiles and the channels
  int64_t panel_bytes;       // of the weight
  char *memory, *scratch, *own;
  int64_t bytes, scratch_bytes;
  int64_t staged_at, sums_at, residual_at;  // in a worker's scratch. The last two are panels of a block.
  struct {
    int64_t tiles, x_row_step;
    int64_t x_at, y_at, w_at;  // in a worker's scratch, their values at the points
  } winograd;
  _Atomic(bool) has_overflowed;  // Winograd's method met a value that is not finite, and may have spread it
} tn_conv_job;

static inline int64_t tn_capped_product(int64_t a, int64_t b) {
  return tn_smaller(tn_saturating_multiply(a, b), TN_MAX_COUNT);
}

// The first of some nearly equal pieces.
static inline int64_t tn_first_of_piece(int64_t count, int64_t pieces, int64_t piece) {
  return count / pieces * piece + tn_smaller(piece, count % pieces);
}

// Whether the contraction engine is the better one for a call.
bool tn_is_plain_product(const tn_conv_plan *plan);

// Completes the plan, with its workers.
void tn_plan_conv_job(tn_conv_job *self);

// Takes one block of memory, with `own_bytes` for the driver, and fills the tables.
tensor_status tn_start_conv_job(tn_conv_job *self, int64_t own_bytes);
void tn_end_conv_job(tn_conv_job *self);

// How many workers to move so many elements with.
int tn_workers_to_move(int64_t count);

// A worker's scratch, with x ready for a part of y, which lies in that block and slab.
char *tn_ready_scratch(const tn_conv_job *self, int worker, const tn_part *y, int64_t block, int64_t slab);

// The product of the tables with a panel, a few terms at a time. The caller gives the fields from the panel on.
void tn_multiply_block(const tn_conv_job *self, const char *scratch, const tn_part *y, tn_table_product product);

#endif

// How a product of plain matrices, or a batch of those, is to be done with the kernels of panel_kernel.h.
#ifndef TENUTO_BACKENDS_CPU_GEMM_PANEL_PLAN_H
#define TENUTO_BACKENDS_CPU_GEMM_PANEL_PLAN_H

#include "backends/cpu/gemm/panel_kernel.h"

typedef struct {
  tn_contraction *contraction;
  const tn_panel_kernels *kernels;
  const tn_tensor *weight;  // which b lies in, if its panels may be kept
  tn_block a, b, c;         // at the start of the batch
  int64_t batch, m, n, k;
  int64_t row_bytes;  // of a panel
  int32_t b_offset;   // which packing takes off each of b's elements
  bool accumulates, stages_a, stages_c, reads_b_in_place;
  bool is_streaming;  // the kernel of streaming_kernel.h takes what is read in place
  bool fetches_b;     // its next block. One that is read in place from a cache arrives sooner without that.
  bool narrows_c;     // the kernel rounds the last sums to c, where they would be staged

  // The sums are taken over blocks of k of this depth. It depends on the shapes alone, so that a product has the same
  // bits on any number of threads, and whether its panels are kept or not.
  int64_t depth;

  // A task is a tile of c. Each block of a's rows there meets a few blocks of b in turn.
  int workers;
  int64_t tasks, height, width, block_width;
  int64_t a_step, c_step;                                      // where they are staged
  int64_t panels, staged_a, staged_c, addends, scratch_bytes;  // offsets in a worker's scratch, and its size
} tn_panel_plan;

// Whether those kernels are the best for a contraction. It may merge its loops, and transpose it.
bool tn_start_panel_plan(tn_panel_plan *plan, tn_contraction *contraction);

// Finishes the plan.
void tn_cut_panel_tasks(tn_panel_plan *plan, bool has_kept_panels);

#endif

// What a step of core/kernels/recurrence.h does after its product, for some hidden units of one sequence.
#ifndef TENUTO_BACKENDS_CPU_RECURRENT_CELLS_KERNEL_H
#define TENUTO_BACKENDS_CPU_RECURRENT_CELLS_KERNEL_H

#include "backends/cpu/runtime/kernels.h"
#include "core/kernels/recurrence.h"

// Each pointer is to the first of the units. Those with gates have them `hidden` apart, and the product `panel` apart.
typedef struct {
  int64_t units, hidden, panel;
  const void *product, *projection, *bias_ih, *bias_hh, *h, *c;
  void *gates, *next_h, *next_c;  // the gates may be the projection
} tn_cell_step;

// `dh` is the gradient of the step's h, and becomes the part of the earlier h's that does not pass through the weight.
// `dc` becomes the earlier c's.
typedef struct {
  int64_t units, hidden;
  const void *dy, *gates, *h, *c, *next_c;
  void *dh, *dc, *dp, *dq;
} tn_cell_gradients;

typedef struct {
  void (*forward[TN_CELL_COUNT])(const tn_cell_step *step);
  void (*backward[TN_CELL_COUNT])(const tn_cell_gradients *step);
} tn_cell_kernels;

typedef struct {
  tn_cell_kernels f32, f64;
} tn_cell_kernel_set;

TN_DECLARE_FOR_EACH_ISA(tn_cell_kernel_set, tn_cell_kernel_sets)

#endif

#include "backends/cpu/recurrent/cells_kernel.h"

#include "backends/cpu/runtime/isa.h"

#define ITEM float
#define SUFFIX f32
#include "backends/cpu/recurrent/cells.inc"

#define ITEM double
#define SUFFIX f64
#include "backends/cpu/recurrent/cells.inc"

// In the order of tn_cell.
#define CELLS(kind, suffix) \
  {tanh_##kind##_##suffix, relu_##kind##_##suffix, lstm_##kind##_##suffix, gru_##kind##_##suffix}

const tn_cell_kernel_set FOR_ISA(tn_cell_kernel_sets) = {{CELLS(step, f32), CELLS(gradients, f32)},
                                                         {CELLS(step, f64), CELLS(gradients, f64)}};

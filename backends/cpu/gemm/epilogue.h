// Runs a contraction's epilogue on each tile of c as it is finished, while that is still in the cache.
#ifndef TENUTO_BACKENDS_CPU_GEMM_EPILOGUE_H
#define TENUTO_BACKENDS_CPU_GEMM_EPILOGUE_H

#include "core/kernels/backend.h"

typedef struct {
  const tn_program *program;
  const tn_tensor *c;
  _Atomic(tensor_status) status;  // of any tile that ran out of memory, on whichever thread
} tn_epilogue;

// Takes the epilogue out of the contraction and returns it, if each of its loads has strides along the loops as they
// have been merged. Otherwise it returns NULL.
tn_epilogue *tn_take_epilogue(tn_epilogue *epilogue, tn_contraction *contraction);

// For after the last tile. It takes NULL too.
tensor_status tn_end_epilogue(const tn_epilogue *epilogue);

// Operand 0 of the nest is c.
void tn_run_epilogue(tn_epilogue *epilogue, const tn_loops *tile, const char *start);

#endif

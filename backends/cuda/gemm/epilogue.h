// What a product's kernel needs to know of an epilogue, to run it itself.
#ifndef TENUTO_BACKENDS_CUDA_GEMM_EPILOGUE_H
#define TENUTO_BACKENDS_CUDA_GEMM_EPILOGUE_H

#include "core/kernels/backend.h"

// The step, in bytes, that a load takes along a loop of a contraction whose result is `c`. False if there is no one
// step, since the loop joins axes that the load does not.
bool tn_step_along(const tn_tensor *load, const tn_tensor *c, const tn_loop *loop, int64_t *step);

enum { TN_MOST_ADDENDS = 2 };

// The tensors of c's dtype that an epilogue adds to c, and their count. That is 0 if it does anything else.
int tn_list_addends(const tn_program *epilogue, const tn_tensor *c, const tn_tensor *addends[TN_MOST_ADDENDS]);

#endif

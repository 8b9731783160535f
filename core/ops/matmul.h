#ifndef TENUTO_CORE_OPS_MATMUL_H
#define TENUTO_CORE_OPS_MATMUL_H

#include <stdbool.h>

// Whether a GPU may round the float32 operands of a product to TF32.
extern _Atomic(bool) tn_allows_tf32;

#endif

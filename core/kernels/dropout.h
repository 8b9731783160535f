// TN_FUSED_DROPOUT takes x to y = x scale (u >= p), and so also y's gradient to that of x. Both have one real dtype,
// and any layouts.
//
// u holds the uniform float32 values that `random` gives a row-major tensor of that shape. The second input has the
// seed and the counter of that draw, as two adjacent int64 on the CPU.
#ifndef TENUTO_CORE_KERNELS_DROPOUT_H
#define TENUTO_CORE_KERNELS_DROPOUT_H

#include "core/kernels/fused.h"

typedef struct {
  double p, scale;
} tn_dropout_settings;

#endif

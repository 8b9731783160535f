#include "backends/cpu/kernels/isa.h"

#define ITEM float
#define SUFFIX f32
#define DTYPE TN_F32
#include "backends/cpu/kernels/softmax.inc"

#define ITEM double
#define SUFFIX f64
#define DTYPE TN_F64
#include "backends/cpu/kernels/softmax.inc"

tn_softmax_kernel *const FOR_ISA(tn_softmax_kernels)[TN_DTYPE_COUNT] = {[TN_F32] = softmax_f32, [TN_F64] = softmax_f64};

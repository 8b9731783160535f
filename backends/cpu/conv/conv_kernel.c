#include "backends/cpu/conv/tile.inc"

#define ITEM float
#define SUFFIX f32
#include "backends/cpu/conv/conv.inc"

#define ITEM double
#define SUFFIX f64
#include "backends/cpu/conv/conv.inc"

#define KERNEL(item, suffix)                                                                         \
  {VECTOR_BYTES / sizeof(item), TILE_VECTORS,         multiply_##suffix, multiply_diagonal_##suffix, \
   multiply_depthwise_##suffix, fold_moments_##suffix}

const tn_conv_table FOR_ISA(tn_conv_kernels) = {{[TN_F32] = KERNEL(float, f32), [TN_F64] = KERNEL(double, f64)}};

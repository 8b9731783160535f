// The reductions, for each working dtype.
#include "backends/cpu/kernels/isa.h"

#define ITEM int8_t
#define SUFFIX i8
#include "backends/cpu/kernels/max.inc"

#define ITEM int16_t
#define SUFFIX i16
#include "backends/cpu/kernels/max.inc"

#define ITEM int32_t
#define SUFFIX i32
#include "backends/cpu/kernels/max.inc"

#define ITEM int64_t
#define SUFFIX i64
#include "backends/cpu/kernels/max.inc"

#define ITEM uint8_t
#define SUFFIX u8
#include "backends/cpu/kernels/max.inc"

#define ITEM uint16_t
#define SUFFIX u16
#include "backends/cpu/kernels/max.inc"

#define ITEM uint32_t
#define SUFFIX u32
#include "backends/cpu/kernels/max.inc"

#define ITEM uint64_t
#define SUFFIX u64
#include "backends/cpu/kernels/max.inc"

#define ITEM float
#define SUFFIX f32
#include "backends/cpu/kernels/max.inc"

#define ITEM double
#define SUFFIX f64
#include "backends/cpu/kernels/max.inc"

#define ITEM uint64_t
#define SUFFIX u64
#include "backends/cpu/kernels/sum.inc"

#define ITEM float
#define SUFFIX f32
#define COMPLEX_SUFFIX c64
#include "backends/cpu/kernels/sum.inc"

#define ITEM double
#define SUFFIX f64
#define COMPLEX_SUFFIX c128
#include "backends/cpu/kernels/sum.inc"

#define KERNELS(name) {name##_each_row, name##_each_column, name##_merge}
#define EACH_ORDERED(name)                                                                            \
  {                                                                                                   \
      [TN_I8] = KERNELS(name##_i8),   [TN_I16] = KERNELS(name##_i16), [TN_I32] = KERNELS(name##_i32), \
      [TN_I64] = KERNELS(name##_i64), [TN_U8] = KERNELS(name##_u8),   [TN_U16] = KERNELS(name##_u16), \
      [TN_U32] = KERNELS(name##_u32), [TN_U64] = KERNELS(name##_u64), [TN_F32] = KERNELS(name##_f32), \
      [TN_F64] = KERNELS(name##_f64),                                                                 \
  }

const tn_reduce_kernels FOR_ISA(tn_reduce_kernels)[TN_REDUCTION_COUNT][TN_DTYPE_COUNT] = {
    [TN_REDUCE_SUM] =
        {
            [TN_I64] = KERNELS(sum_u64),
            [TN_U64] = KERNELS(sum_u64),
            [TN_F32] = KERNELS(sum_f32),
            [TN_F64] = KERNELS(sum_f64),
            [TN_C64] = KERNELS(sum_c64),
            [TN_C128] = KERNELS(sum_c128),
        },
    [TN_REDUCE_MAX] = EACH_ORDERED(max),
    [TN_REDUCE_ARGMAX] = EACH_ORDERED(argmax),
};

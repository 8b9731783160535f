#include "backends/cpu/image/windows_kernel.h"

#include <string.h>

#include "backends/cpu/runtime/isa.h"

// The windows in which a tap is not padding, and its position in the first of those.
typedef struct {
  int64_t begin, end, position;
} reach;

INLINE reach reach_of(const tn_pool_axis *axis, int64_t tap) {
  const int64_t offset = tap * axis->dilation - axis->padding;
  const int64_t begin = tn_divide_up(tn_larger(-offset, 0), axis->stride);
  const int64_t end = tn_smaller(tn_divide_up(tn_larger(axis->positions - offset, 0), axis->stride), axis->windows);
  return (reach){begin, end, begin * axis->stride + offset};
}

#define ITEM float
#define INTEGER int32_t
#define SUFFIX f32
#include "backends/cpu/image/windows.inc"

#define ITEM double
#define INTEGER int64_t
#define SUFFIX f64
#include "backends/cpu/image/windows.inc"

const tn_windows_table FOR_ISA(tn_windows_kernels) = {
    {[TN_F32] = {move_f32, find_maxima_f32}, [TN_F64] = {move_f64, find_maxima_f64}}};

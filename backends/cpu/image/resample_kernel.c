#include "backends/cpu/image/resample_kernel.h"

#include <string.h>

#include "backends/cpu/image/gathers.h"
#include "backends/cpu/runtime/floats.inc"

// The taps of one output along one axis, which are `step` bytes apart.
typedef struct {
  const double *weights;
  int64_t count, step;
} taps;

INLINE taps taps_of(const tn_tap_table *table, int64_t output, int64_t step) {
  return (taps){table->weights + table->starts[output], table->starts[output + 1] - table->starts[output], step};
}

#define ITEM float
#define INTEGER int32_t
#define SUFFIX f32
#define LOAD(from, dtype) load_floats(from, 0, dtype)
#include "backends/cpu/image/resample.inc"

#define ITEM double
#define INTEGER int64_t
#define SUFFIX f64
#define LOAD(from, dtype) ((void)(dtype), *(const VECTOR *)(from))
#include "backends/cpu/image/resample.inc"

const tn_resample_table FOR_ISA(tn_resample_kernels) = {
    {[TN_F32] = {plan_f32, run_f32, run_signals_f32}, [TN_F64] = {plan_f64, run_f64, run_signals_f64}}};

#include "backends/cpu/image/grid_sample_kernel.h"

#include "backends/cpu/runtime/isa.h"

enum { POINTS = TN_SAMPLE_POINTS, MOST_TAPS = 4 };

#define EACH_POINT INDEPENDENT for (int i = 0; i < points; i++)
#define EACH_CORNER _Pragma("GCC unroll 16") for (int corner = 0; corner < corners; corner++)

#define ITEM float
#define SUFFIX f32
#define FLOOR __builtin_floorf
#define ROUND __builtin_rintf
#include "backends/cpu/image/grid_sample.inc"

#define ITEM double
#define SUFFIX f64
#define FLOOR __builtin_floor
#define ROUND __builtin_rint
#include "backends/cpu/image/grid_sample.inc"

const tn_grid_sample_table FOR_ISA(tn_grid_sample_kernels) = {{[TN_F32] = sample_f32, [TN_F64] = sample_f64}};

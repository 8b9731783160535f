// The matrix microkernels. Complex products use the real ones, and narrower types are converted to one of these.
#include "backends/cpu/gemm/panel_kernel.h"
#include "backends/cpu/runtime/isa.h"

// A microtile of c stays in registers, with room left for a row of b and an element of a.
#if VECTOR_REGISTERS == 32
#define MICROTILE_ROWS 6
#define MICROTILE_VECTORS 4
#elif TN_HAS_FMA
#define MICROTILE_ROWS 6
#define MICROTILE_VECTORS 2
#else
#define MICROTILE_ROWS 5
#define MICROTILE_VECTORS 2
#endif

// Lists what F makes of each pair of lanes, given the number of the first.
#define PAIRS_OF_2(F) F(0)
#define PAIRS_OF_4(F) F(0), F(2)
#define PAIRS_OF_8(F) PAIRS_OF_4(F), F(4), F(6)
#define PAIRS_OF_16(F) PAIRS_OF_8(F), F(8), F(10), F(12), F(14)
#if VECTOR_BYTES == 64
#define NARROW_PAIRS PAIRS_OF_16
#define WIDE_PAIRS PAIRS_OF_8
#elif VECTOR_BYTES == 32
#define NARROW_PAIRS PAIRS_OF_8
#define WIDE_PAIRS PAIRS_OF_4
#else
#define NARROW_PAIRS PAIRS_OF_4
#define WIDE_PAIRS PAIRS_OF_2
#endif
#define SWAPPED(lane) (lane) + 1, (lane)
#define ONE_OF_EACH(lane) (lane), (lane) + 1 + LANES
#define MINUS_PLUS(lane) -1, 1

// Where a microtile has got to along k. `a_lower` is three rows down.
typedef struct {
  const char *a, *a_lower, *b;
  int64_t row_offsets[3], a_step, b_step;
} microtile_operands;

#define ITEM float
#define SUFFIX f32
#define EACH_PAIR NARROW_PAIRS
#include "backends/cpu/gemm/gemm.inc"

#define ITEM double
#define SUFFIX f64
#define EACH_PAIR WIDE_PAIRS
#include "backends/cpu/gemm/gemm.inc"

#define ITEM uint32_t
#define SUFFIX u32
#define EACH_PAIR NARROW_PAIRS
#include "backends/cpu/gemm/gemm.inc"

#define ITEM uint64_t
#define SUFFIX u64
#define EACH_PAIR WIDE_PAIRS
#include "backends/cpu/gemm/gemm.inc"

#define KERNELS(suffix, item, complex_packer)       \
  {MICROTILE_ROWS,                                  \
   VECTOR_BYTES / sizeof(item) * MICROTILE_VECTORS, \
   VECTOR_BYTES / sizeof(item),                     \
   by_microtiles_##suffix,                          \
   by_dots_##suffix,                                \
   by_lanes_##suffix,                               \
   pack_##suffix,                                   \
   complex_packer,                                  \
   false}

const tn_gemm_kernels FOR_ISA(tn_gemm_kernels)[TN_DTYPE_COUNT] = {
    [TN_I32] = KERNELS(u32, uint32_t, NULL),          [TN_U32] = KERNELS(u32, uint32_t, NULL),
    [TN_I64] = KERNELS(u64, uint64_t, NULL),          [TN_U64] = KERNELS(u64, uint64_t, NULL),
    [TN_F32] = KERNELS(f32, float, pack_complex_f32), [TN_F64] = KERNELS(f64, double, pack_complex_f64),
};

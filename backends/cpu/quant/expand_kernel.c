#include "backends/cpu/quant/blocks_kernel.h"
#include "backends/cpu/runtime/isa.h"
#include "core/quant/unpacking.h"

enum { HALF = TN_RUN_LENGTH / 2 };

static inline __attribute__((always_inline)) void expand_run(float *restrict to, const tn_run *run) {
  const int8_t *levels = (const int8_t *)run->levels;
  TN_UNROLL
  for (int half = 0; half < 2; half++, to += HALF, levels += HALF) {
    _Pragma("GCC unroll 1") for (int i = 0; i < HALF; i++) {
      to[i] = tn_value_of_level(levels[i], run->bias, run->scales[half], run->offsets[half]);
    }
  }
}

#define DEFINE_KERNEL(type, constant, length, bytes)                                  \
  _Static_assert(sizeof(tn_##type) == (bytes), "a block has no padding");             \
  static void expand_##type(void *values, const void *blocks, int64_t count) {        \
    float *to = values;                                                               \
    for (const tn_##type *block = blocks; count--; block++) {                         \
      TN_UNROLL for (unsigned index = 0; index < (length) / TN_RUN_LENGTH; index++) { \
        tn_run run;                                                                   \
        tn_unpack_##type(block, index, &run);                                         \
        expand_run(to, &run), to += TN_RUN_LENGTH;                                    \
      }                                                                               \
    }                                                                                 \
  }
TN_EACH_BLOCK_TYPE(DEFINE_KERNEL)

#define LIST_KERNEL(type, constant, ...) [constant] = expand_##type,
const tn_block_table FOR_ISA(tn_expand_kernels) = {{TN_EACH_BLOCK_TYPE(LIST_KERNEL)}};

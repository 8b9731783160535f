// Has the library choose the kernels of the target that TENUTO_TEST_TARGET names, and otherwise those of SSE2.
#include <stdlib.h>
#include <string.h>

#include "backends/cpu/runtime/processor.h"

__attribute__((constructor)) static void pretend(void) {
  const char *target = getenv("TENUTO_TEST_TARGET") ?: "";
  const bool avx512 = strncmp(target, "avx512", strlen("avx512")) == 0;
  tn_processor *processor = (tn_processor *)tn_this_processor();
  *processor = (tn_processor){avx512 ? "avx512" : "avx2", {[TN_TARGET_sse2] = true, [TN_TARGET_avx512] = avx512}};
  processor->runs[TN_TARGET_avx512_vnni] = strcmp(target, "avx512_vnni") == 0;
  processor->runs[TN_TARGET_avx512_bf16] = strcmp(target, "avx512_bf16") == 0;
  processor->runs[TN_TARGET_avx2_vnni] = strcmp(target, "avx2_vnni") == 0;
}

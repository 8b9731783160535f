#include "backends/cpu/runtime/processor.h"

#include <pthread.h>

static tn_processor processor;

#ifdef __x86_64__
#include <stdlib.h>
#include <strings.h>

static void detect(void) {
  __builtin_cpu_init();
  const char *limit = getenv("TENUTO_ISA") ?: "";
  const bool avx2 = __builtin_cpu_supports("x86-64-v3") && strcasecmp(limit, "sse2") != 0;
  const bool avx512 = avx2 && __builtin_cpu_supports("x86-64-v4") && strcasecmp(limit, "avx2") != 0;
  processor.instruction_set = avx512 ? "avx512" : avx2 ? "avx2" : "sse2";
  processor.runs[TN_TARGET_sse2] = true;
  processor.runs[TN_TARGET_avx2] = avx2;
  processor.runs[TN_TARGET_avx2_vnni] = avx2 && __builtin_cpu_supports("avxvnni");
  processor.runs[TN_TARGET_avx512] = avx512;
  processor.runs[TN_TARGET_avx512_vnni] = avx512 && __builtin_cpu_supports("avx512vnni");
  processor.runs[TN_TARGET_avx512_bf16] = avx512 && __builtin_cpu_supports("avx512bf16");
}
#else
#include <asm/hwcap.h>
#include <sys/auxv.h>

static void detect(void) {
  const bool dotprod = getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
  processor = (tn_processor){"neon", {[TN_TARGET_neon] = true, [TN_TARGET_neon_dotprod] = dotprod}};
}
#endif

const tn_processor *tn_this_processor(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, detect);
  return &processor;
}

const void *tn_best_build(const void *const *builds) {
  const bool *runs = tn_this_processor()->runs;
  int target = TN_TARGET_COUNT - 1;
  while (target > 0 && !(runs[target] && builds[target])) target--;
  return builds[target];
}

// What this processor can run, and so which build of each kernel is used.
#ifndef TENUTO_BACKENDS_CPU_RUNTIME_PROCESSOR_H
#define TENUTO_BACKENDS_CPU_RUNTIME_PROCESSOR_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

// A target is a way to compile kernels, with its flags in kernel_sets.bzl. Every kernel is built for each SET, and only
// those that gain from it for an EXTENSION of a set. The best comes last.
#ifdef __x86_64__
#define TN_EACH_TARGET(SET, EXTENSION, ...) \
  SET(sse2, __VA_ARGS__)                    \
  SET(avx2, __VA_ARGS__)                    \
  EXTENSION(avx2_vnni, __VA_ARGS__)         \
  SET(avx512, __VA_ARGS__)                  \
  EXTENSION(avx512_vnni, __VA_ARGS__)       \
  EXTENSION(avx512_bf16, __VA_ARGS__)
#else
#define TN_EACH_TARGET(SET, EXTENSION, ...) SET(neon, __VA_ARGS__) EXTENSION(neon_dotprod, __VA_ARGS__)
#endif

#define TN_NAME_TARGET(target, prefix) prefix##target,
typedef enum { TN_EACH_TARGET(TN_NAME_TARGET, TN_NAME_TARGET, TN_TARGET_) TN_TARGET_COUNT } tn_target;

typedef struct {
  const char *instruction_set;  // the best SET that it runs
  bool runs[TN_TARGET_COUNT];   // as far as TENUTO_ISA allows
} tn_processor;

const tn_processor *tn_this_processor(void);

// Of a table's builds, by target, the best that is not NULL and that this processor runs.
const void *tn_best_build(const void *const *builds);

// Declares a table of kernels, which a file whose name ends in _kernel.c defines as FOR_ISA(name), and name(), which
// gives the best build of it.
#define TN_DECLARE_FOR_EACH_ISA(type, name)                                                   \
  TN_EACH_TARGET(TN_DECLARE_BUILD, TN_DECLARE_OPTIONAL_BUILD, type, name)                     \
  static inline const type *name(void) {                                                      \
    static const void *const builds[] = {TN_EACH_TARGET(TN_LIST_BUILD, TN_LIST_BUILD, name)}; \
    static _Atomic(const void *) chosen;                                                      \
    const void *best = atomic_load_explicit(&chosen, memory_order_relaxed);                   \
    if (__builtin_expect(!best, false)) chosen = best = tn_best_build(builds);                \
    return best;                                                                              \
  }
#define TN_DECLARE_BUILD(target, type, name) extern const type name##_##target;
#define TN_DECLARE_OPTIONAL_BUILD(target, type, name) \
  extern const type name##_##target __attribute__((weak, visibility("hidden")));
#define TN_LIST_BUILD(target, name) &name##_##target,

#endif

// Recomputations and the profiler see each tensor that a caller passes in or is given. While neither is at work, that
// costs one load.
#ifndef TENUTO_CORE_TAPE_OBSERVERS_H
#define TENUTO_CORE_TAPE_OBSERVERS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

// How many are at work, on all threads.
extern _Atomic(int32_t) tn_observers;

static inline bool tn_is_observed(void) {
  return __builtin_expect(atomic_load_explicit(&tn_observers, memory_order_relaxed) != 0, 0);
}

#endif

#include "core/base/serial.h"

#include "core/base/sync.h"

// Threads take serials in batches, so that they share no counter.
enum { BATCH = 4096 };

uint64_t tn_new_serial(void) {
  static _Atomic(uint64_t) next_batch = BATCH;
  static _Thread_local uint64_t own_next;
  uint64_t *next = TN_THREAD_LOCAL(own_next);
  if (*next % BATCH == 0) *next = atomic_fetch_add(&next_batch, BATCH);
  return (*next)++;
}

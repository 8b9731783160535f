// Whether this thread records. A tape is only this switch: entries belong to the tensors that they describe.
#ifndef TENUTO_CORE_TAPE_RECORDING_H
#define TENUTO_CORE_TAPE_RECORDING_H

#include "core/base/error.h"
#include "core/base/sync.h"

typedef struct tn_tape {
  struct tn_tape *outer;
  uint64_t id;
  int64_t pauses;
} tn_tape;

typedef struct {
  tn_tape *innermost;  // the one that decides
  bool is_locked;      // an enclosing apply holds the storages' locks
  bool is_running;     // what is applied now is part of an enclosing operation, which alone is recorded
  int writers;         // the enclosing calls that write to existing tensors, and so must not be cancelled midway
  tn_exit_hook exit_hook;
} tn_recording;

// This thread's.
tn_recording *tn_recording_state(void);

static inline bool tn_is_paused(const tn_recording *state) { return state->innermost && state->innermost->pauses; }

static inline bool tn_is_recording(const tn_recording *state) {
  return state->innermost && !state->innermost->pauses && !state->is_running;
}

// NULL with the error set if there is no memory. A tape that is still open when its thread ends is closed.
tn_tape *tn_tape_open(void);

// NULL if no tape of that id is open on this thread.
tn_tape *tn_tape_find(uint64_t id);

void tn_tape_close(tn_tape *tape);

#endif

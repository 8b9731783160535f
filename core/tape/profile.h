// The profiler. While one runs, it times each operation that a caller on any thread asks for, each backward step, each
// run of a graph and each step of an optimizer. It waits for a GPU at the end of each, so that the time is that call's.
#ifndef TENUTO_CORE_TAPE_PROFILE_H
#define TENUTO_CORE_TAPE_PROFILE_H

#include "core/base/memory.h"
#include "core/tape/observers.h"
#include "core/tensor/tensor.h"

// The calls of one operation in one direction.
typedef struct {
  char *name;
  bool is_backward;
  int64_t calls, nanoseconds, own_nanoseconds, bytes;
} tn_profile_row;

typedef struct {
  int32_t row, thread;
  int64_t start, nanoseconds, bytes;  // from the start of the profile
} tn_profile_event;

enum { TN_MOST_PROFILE_EVENTS = 1 << 22 };

typedef struct {
  tn_vector rows;    // once it has stopped, those with the most time of their own come first
  tn_vector events;  // the first TN_MOST_PROFILE_EVENTS
  int64_t start;
  bool lacks_a_call;  // for want of memory
  _Atomic(bool) has_stopped;
} tn_profile;

static inline tn_profile_row *tn_profile_row_at(const tn_profile *profile, size_t i) {
  return (tn_profile_row *)profile->rows.items + i;
}

// NULL with the error set, as it is if another is running.
tn_profile *tn_profile_start(void);
tensor_status tn_profile_stop(tn_profile *profile);
void tn_profile_free(tn_profile *profile);

// One call, on its thread's stack. Those inside it take their time from its own.
typedef struct tn_timing {
  bool is_timed;
  struct tn_timing *outer;
  int64_t start, inner_nanoseconds, bytes;
  tensor_device_t device;
} tn_timing;

void tn_start_timing(tn_timing *timing);
void tn_finish_timing(tn_timing *timing, const char *name, bool is_backward);

static inline void tn_begin_timed(tn_timing *timing) {
  timing->is_timed = false;
  if (tn_is_observed()) tn_start_timing(timing);
}

static inline void tn_end_timed(tn_timing *timing, const char *name, bool is_backward) {
  if (__builtin_expect(timing->is_timed, 0)) tn_finish_timing(timing, name, is_backward);
}

// Counts an operand or a result of this thread's innermost call, if it is being timed. NULL is ignored.
void tn_count_in_profile(const tn_tensor *tensor);

#endif

#include "core/tape/profile.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "core/base/arithmetic.h"
#include "core/base/sync.h"
#include "core/dispatch/devices.h"

static tn_spin_lock lock;  // guards the profile that is running
static _Atomic(tn_profile *) current;
static _Thread_local tn_timing *innermost;

static int64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

// A profile that was being added to at a fork cannot be trusted, so the child adds no more to it.
static void take_lock(void) {
  if (!tn_lock(&lock) || !current) return;
  *current = (tn_profile){.lacks_a_call = true};
  current = NULL;
  tn_observers--;
}

// ---- A profile ----

tn_profile *tn_profile_start(void) {
  tn_profile *self = tn_allocate(sizeof *self);
  if (!self) return NULL;
  *self = (tn_profile){.start = now()};
  take_lock();
  bool is_alone = !current;
  if (is_alone) {
    current = self;
    tn_observers++;
  }
  tn_unlock(&lock);
  if (is_alone) return self;
  tn_free(self, sizeof *self);
  return tn_fail_null(TENSOR_ERROR_BUSY, "another profile is running");
}

static int by_own_time(const void *a, const void *b) {
  int64_t first = ((const tn_profile_row *)a)->own_nanoseconds, second = ((const tn_profile_row *)b)->own_nanoseconds;
  return (first < second) - (first > second);
}

// The events follow their rows.
static void sort_rows(tn_profile *self) {
  size_t count = self->rows.count, bytes = count * (sizeof(char *) + sizeof(int32_t));
  char **names = count ? tn_allocate(bytes) : NULL;
  self->lacks_a_call |= count && !names;
  if (!names) return;
  int32_t *places = (int32_t *)(names + count);
  for (size_t i = 0; i < count; i++) names[i] = tn_profile_row_at(self, i)->name;
  qsort(self->rows.items, count, sizeof(tn_profile_row), by_own_time);
  for (size_t i = 0; i < count; i++) {
    for (places[i] = 0; tn_profile_row_at(self, (size_t)places[i])->name != names[i];) places[i]++;
  }
  tn_profile_event *events = self->events.items;
  for (size_t i = 0; i < self->events.count; i++) events[i].row = places[events[i].row];
  tn_free(names, bytes);
}

static void leave(tn_profile *self) {
  if (current != self) return;
  current = NULL;
  tn_observers--;
}

tensor_status tn_profile_stop(tn_profile *self) {
  take_lock();
  leave(self);
  if (!self->has_stopped) sort_rows(self);
  self->has_stopped = true;
  tn_unlock(&lock);
  return self->lacks_a_call ? tn_fail(TENSOR_ERROR_MEMORY, "out of memory to note every call") : TENSOR_OK;
}

void tn_profile_free(tn_profile *self) {
  take_lock();
  leave(self);
  tn_unlock(&lock);
  for (size_t i = 0; i < self->rows.count; i++) {
    char *name = tn_profile_row_at(self, i)->name;
    tn_free(name, strlen(name) + 1);
  }
  tn_vector_free(&self->rows, sizeof(tn_profile_row));
  tn_vector_free(&self->events, sizeof(tn_profile_event));
  tn_free(self, sizeof *self);
}

// ---- A call ----

static tn_profile_row *row_for(tn_profile *self, const char *name, bool is_backward) {
  for (size_t i = 0; i < self->rows.count; i++) {
    tn_profile_row *row = tn_profile_row_at(self, i);
    if (row->is_backward == is_backward && *row->name == *name && strcmp(row->name, name) == 0) return row;
  }
  size_t bytes = strlen(name) + 1;
  char *copy = tn_allocate(bytes);
  tn_profile_row *row = copy ? tn_vector_push(&self->rows, sizeof *row) : NULL;
  if (!row) return tn_free(copy, bytes), NULL;
  *row = (tn_profile_row){.name = memcpy(copy, name, bytes), is_backward};
  return row;
}

static int32_t thread_number(void) {
  static _Atomic(int32_t) count;
  static _Thread_local int32_t own;
  return own ?: (own = ++count);
}

static bool add_call(tn_profile *self, const tn_timing *timing, int64_t length, const char *name, bool is_backward) {
  tn_profile_row *row = row_for(self, name, is_backward);
  if (!row) return false;
  row->calls++;
  row->nanoseconds += length;
  row->own_nanoseconds += length - timing->inner_nanoseconds;
  row->bytes += timing->bytes;
  if (self->events.count == TN_MOST_PROFILE_EVENTS) return true;
  tn_profile_event *event = tn_vector_push(&self->events, sizeof *event);
  if (!event) return false;
  *event = (tn_profile_event){(int32_t)(row - tn_profile_row_at(self, 0)), thread_number(), timing->start - self->start,
                              length, timing->bytes};
  return true;
}

// The operations of a graph that is being built do not run.
void tn_start_timing(tn_timing *timing) {
  if (!current || tn_deferral_now()) return;
  *timing = (tn_timing){.is_timed = true, .outer = innermost, .start = now()};
  innermost = timing;
}

void tn_finish_timing(tn_timing *timing, const char *name, bool is_backward) {
  tn_error earlier;
  tn_error_set_aside(&earlier);
  if (timing->device != TENSOR_CPU) tn_device_backend(timing->device)->wait(timing->device);
  int64_t length = now() - timing->start;
  if ((innermost = timing->outer)) innermost->inner_nanoseconds += length;
  take_lock();
  tn_profile *self = current;
  if (self && timing->start >= self->start) self->lacks_a_call |= !add_call(self, timing, length, name, is_backward);
  tn_unlock(&lock);
  tn_error_restore(&earlier);
}

void tn_count_in_profile(const tn_tensor *tensor) {
  if (!innermost || !tensor || tensor->is_number || tn_is_deferred(tensor)) return;
  // A broadcast has more elements than its memory.
  int64_t bytes = tn_saturating_multiply(tensor->layout.count, tn_item_bytes(tensor->dtype));
  innermost->bytes += tn_smaller(bytes, (int64_t)tensor->storage->memory.bytes);
  innermost->device = tn_device(tensor) ?: innermost->device;
}

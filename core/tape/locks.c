#include "core/tape/locks.h"

static tn_storage *storage_of(const tn_tensor *tensor) { return tensor && !tensor->is_number ? tensor->storage : NULL; }

// Whether a storage is among the first `writers` written ones. It cannot be unless it has a writer.
static bool is_written(const tn_locks *locks, tn_storage *storage, int32_t writers) {
  if (atomic_load_explicit(&storage->users, memory_order_relaxed) >= 0) return false;
  for (int32_t i = 0; i < writers; i++) {
    if (storage_of(locks->written.items[i]) == storage) return true;
  }
  return false;
}

static void end_locks(const tn_locks *locks, int32_t writers, int32_t readers) {
  for (int32_t i = 0; i < readers; i++) {
    tn_storage *storage = storage_of(locks->read.items[i]);
    if (storage && !is_written(locks, storage, writers)) tn_end_read(storage);
  }
  while (writers--) {
    tn_storage *storage = storage_of(locks->written.items[writers]);
    if (storage && !(locks->has_repeats && is_written(locks, storage, writers))) tn_end_write(storage);
  }
}

static tensor_status begin_locks(tn_locks *locks) {
  int32_t writers = locks->written.length;
  locks->has_repeats = false;
  for (int32_t i = 0; i < writers; i++) {
    tn_storage *storage = storage_of(locks->written.items[i]);
    if (storage && is_written(locks, storage, i)) {
      locks->has_repeats = true;
    } else if (storage && tn_begin_write(storage) != TENSOR_OK) {
      return end_locks(locks, i, 0), tn_failure();
    }
  }
  for (int32_t i = 0; i < locks->read.length; i++) {
    tn_storage *storage = storage_of(locks->read.items[i]);
    if (!storage || is_written(locks, storage, writers)) continue;
    if (tn_begin_read(storage) != TENSOR_OK) return end_locks(locks, writers, i), tn_failure();
  }
  return TENSOR_OK;
}

tensor_status tn_locks_take(tn_locks *locks) {
  tn_recording *state = tn_recording_state();
  locks->was_locked = state->is_locked;
  locks->was_running = state->is_running;
  if (!state->is_locked) TN_TRY(begin_locks(locks));
  state->is_locked = state->is_running = true;
  state->writers += locks->written.length > 0;
  return TENSOR_OK;
}

void tn_locks_return(const tn_locks *locks) {
  tn_recording *state = tn_recording_state();
  state->is_locked = locks->was_locked;
  state->is_running = locks->was_running;
  state->writers -= locks->written.length > 0;
  if (!locks->was_locked) end_locks(locks, locks->written.length, locks->read.length);
}

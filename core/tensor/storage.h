// The memory that tensors share.
#ifndef TENUTO_CORE_TENSOR_STORAGE_H
#define TENUTO_CORE_TENSOR_STORAGE_H

#include "core/base/dtype.h"
#include "core/base/error.h"
#include "core/base/sync.h"

// Memory, and how to give it back.
typedef struct tn_memory {
  char *data;
  size_t bytes;
  tensor_device_t device;
  bool read_only;
  bool borrowed;                                    // someone outside the library can see it too
  void (*release)(const struct tn_memory *memory);  // or NULL
  void (*on_release)(void *context);                // a lender's callback, or NULL
  void *context;
} tn_memory;

typedef struct {
  tn_references references;
  _Atomic(uint64_t) version;   // counts writes, so that a saved value that changed is noticed
  _Atomic(int32_t) users;      // the number of readers, less TN_WRITER while there is a writer
  _Atomic(int32_t) borrows;    // how many of the readers are borrows, or TN_EXCLUSIVE if the writer is one
  _Atomic(uint8_t) era;        // in which the users began
  tn_spin_lock saved_lock;     // guards `saved`, and the raising of `exposures`
  uint16_t block_bytes;        // the storage begins a block that also holds its first tensor, and small data
  uint32_t deferred_by;        // the graph whose building made it, with no memory, or 0
  _Atomic(int32_t) exposures;  // how many of its tensors have given their address out
  struct tn_saved *saved;      // the first of the values that the tape has saved in it
  tn_memory memory;
  struct {                      // of a GPU's memory in which the channels are last: see core/dispatch/reordering.h
    _Atomic(int32_t) channels;  // or 0 where it lies as its tensors' layouts say
    _Atomic(int32_t) positions;
    tn_dtype dtype;
  } order;
  struct {  // see backends/cpu/runtime/packed_weights.h, whose lock guards the counts
    _Atomic(struct tn_packed *) copies;
    uint16_t candidate, requests;
    uint8_t rivals, setbacks;
    _Atomic(bool) was_exposed;  // an address may outlast the tensor that gave it out
  } packing;
} tn_storage;

enum { TN_WRITER = 1 << 30, TN_EXCLUSIVE = -1 };

void tn_storage_destroy(tn_storage *storage);

static inline void tn_storage_release(tn_storage *storage) {
  if (tn_reference_drop(&storage->references)) tn_storage_destroy(storage);
}

static inline uint64_t tn_storage_version(tn_storage *storage) {
  return atomic_load_explicit(&storage->version, memory_order_relaxed);
}

// A graph's steps have storages on the stack, which stand for the one that the run was given, or else for none.
static inline tn_storage *tn_real_storage(tn_storage *storage) {
  return storage->block_bytes ? storage : storage->memory.context;
}

// The CPU's backend sets it.
extern void (*tn_forget_packed_copies)(tn_storage *storage);

// For before the memory changes or goes.
static inline void tn_forget_packed(tn_storage *storage) {
  if (atomic_load_explicit(&storage->packing.copies, memory_order_acquire)) tn_forget_packed_copies(storage);
}

// Readers and writers never wait for each other: a conflict is an error.

static inline void tn_end_read(tn_storage *storage) {
  atomic_fetch_sub_explicit(&storage->users, 1, memory_order_release);
}

// Fails for a deferred storage, unless this thread is still building its graph.
tensor_status tn_check_reachable(const tn_storage *storage);

// For a lock that was not to be had: the error, or for a deferred storage that is reachable the lock after all.
tensor_status tn_refuse_read(tn_storage *storage);
tensor_status tn_refuse_write(tn_storage *storage);

void tn_forget_lost_users(tn_storage *storage) __attribute__((cold));

// In the child of a fork, the locks of the threads that it lacks would never end. Borrows stay: any thread may end one.
static inline void tn_bring_into_era(tn_storage *storage) {
  if (atomic_load_explicit(&storage->era, memory_order_acquire) != tn_era) tn_forget_lost_users(storage);
}

static inline tensor_status tn_begin_read(tn_storage *storage) {
  tn_bring_into_era(storage);
  return atomic_fetch_add_explicit(&storage->users, 1, memory_order_acquire) >= 0 ? TENSOR_OK : tn_refuse_read(storage);
}

// For a caller that has something else to do if there is a writer, or the storage is deferred. It sets no error.
static inline bool tn_try_read(tn_storage *storage) {
  tn_bring_into_era(storage);
  return atomic_fetch_add_explicit(&storage->users, 1, memory_order_acquire) >= 0 || (tn_end_read(storage), false);
}

static inline tensor_status tn_begin_write(tn_storage *storage) {
  tn_bring_into_era(storage);
  int32_t nobody = 0;
  if (!atomic_compare_exchange_strong(&storage->users, &nobody, -TN_WRITER)) return tn_refuse_write(storage);
  tn_forget_packed(storage);  // a write that fails midway is not counted
  return TENSOR_OK;
}

// For the writer to call.
static inline void tn_count_write(tn_storage *storage) {
  atomic_store_explicit(&storage->version, tn_storage_version(storage) + 1, memory_order_relaxed);
}

static inline void tn_end_write(tn_storage *storage) {
  atomic_fetch_add_explicit(&storage->users, TN_WRITER, memory_order_release);
}

#endif

// Handles: a slot and its generation in place of a pointer, so that a stale one is noticed.
#ifndef TENUTO_ABI_HANDLES_H
#define TENUTO_ABI_HANDLES_H

#include "core/tensor/tensor.h"
#include "tenuto/tenuto.h"

// The low bits of a handle. A real pointer passed by mistake has none of them.
enum { TN_TENSOR_TAG = 1, TN_SCOPE_TAG = 2, TN_TAPE_TAG = 3, TN_TAG_BITS = 2 };

static inline void *tn_tagged(uint64_t value, int tag) {
  return (void *)(uintptr_t)(value << TN_TAG_BITS | (uint64_t)tag);  // NOLINT(performance-no-int-to-ptr)
}

// 0 for a handle of another kind.
static inline uint64_t tn_untagged(const void *handle, int tag) {
  return ((uintptr_t)handle & ((1 << TN_TAG_BITS) - 1)) == (uintptr_t)tag ? (uintptr_t)handle >> TN_TAG_BITS : 0;
}

#define TN_NONE ((tensor_t *)tn_tagged(0, TN_TENSOR_TAG))

// Takes over the reference, unless it fails.
tensor_t *tn_handle_new(tn_tensor *tensor);

// NULL, with no error, for a handle that is not live.
tn_tensor *tn_handle_find(const tensor_t *handle);

// Unlike tn_handle_find, this may meet another thread's release of the handle.
bool tn_handle_is_live(const tensor_t *handle);

// Returns false for a handle that is not live.
bool tn_handle_free(tensor_t *handle);

int64_t tn_handle_count(void);

#endif

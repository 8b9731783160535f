// Keeps a copy of a weight in the layout that a kernel likes best, for as long as the weight does not change.
//
// A copy is made only once the same request has come a few times with no write in between, so activations and weights
// that are being trained get none. Neither does memory that can be written from outside the library. An element has at
// most one copy, which goes when its storage is written to or freed, and when memory is short.
#ifndef TENUTO_BACKENDS_CPU_RUNTIME_PACKED_WEIGHTS_H
#define TENUTO_BACKENDS_CPU_RUNTIME_PACKED_WEIGHTS_H

#include "core/tensor/tensor.h"

// What `pack` writes must depend only on the weight's elements, dtype and layout, and on the bytes of the settings.
typedef struct {
  const tn_tensor *weight;  // an input of the primitive that is running
  size_t bytes;
  tensor_status (*pack)(void *to, const void *context);  // it may use the pool
  const void *context;
  const void *settings;  // with no padding
  size_t settings_bytes;
} tn_packing;

// The copy, aligned to a cache line. It is NULL, which is no failure, where none is kept: the caller then does without,
// or packs into scratch memory of its own. Ask once for each call of a primitive, on the thread that made that call.
const void *tn_take_packed(const tn_packing *packing);

// Ends the use of a copy, before the primitive returns. NULL is ignored.
void tn_return_packed(const void *copy);

#endif

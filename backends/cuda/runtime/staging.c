#include "backends/cuda/runtime/staging.h"

#include <stdlib.h>

// With this many in use, the host waits for the oldest.
enum { MOST_SLOTS = 32 };

typedef struct tn_staging {
  tn_slot *oldest, *newest;
  int count;  // with those that threads have
  CUstream stream;
} staging;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;  // of every device's slots, and never held for a wait

static void free_slot(tn_slot *slot) {
  if (slot->device) tn_nvidia.cuMemFree(slot->device);
  if (slot->host) tn_nvidia.cuMemFreeHost(slot->host);
  if (slot->used) tn_nvidia.cuEventDestroy(slot->used);
  free(slot);
}

static tn_slot *new_slot(staging *self) {
  if (!self->stream && TN_DRIVER(cuStreamCreate, &self->stream, CU_STREAM_NON_BLOCKING) != TENSOR_OK) return NULL;
  tn_slot *slot = calloc(1, sizeof *slot);
  if (!slot) return tn_fail_null(TENSOR_ERROR_MEMORY, "out of memory for a copy");
  slot->stream = self->stream;
  if (TN_DRIVER(cuEventCreate, &slot->used, CU_EVENT_DISABLE_TIMING) != TENSOR_OK ||
      TN_DRIVER(cuMemHostAlloc, (void **)&slot->host, TN_SLOT_BYTES, 0) != TENSOR_OK) {
    return free_slot(slot), NULL;
  }
  self->count++;
  return slot;
}

static tn_slot *next_slot(tn_gpu *gpu) {
  if (!gpu->staging) gpu->staging = calloc(1, sizeof *gpu->staging);
  staging *self = gpu->staging;
  if (!self) return tn_fail_null(TENSOR_ERROR_MEMORY, "out of memory for a copy");
  tn_slot *slot = self->oldest;
  if (!slot || (self->count < MOST_SLOTS && tn_nvidia.cuEventQuery(slot->used) == CUDA_ERROR_NOT_READY)) {
    return new_slot(self);
  }
  self->oldest = slot->next;
  return slot;
}

tn_slot *tn_take_slot(tn_gpu *gpu) {
  pthread_mutex_lock(&lock);
  tn_slot *slot = next_slot(gpu);
  pthread_mutex_unlock(&lock);
  if (!slot || tn_nvidia.cuEventQuery(slot->used) == CUDA_SUCCESS) return slot;
  if (TN_DRIVER(cuEventSynchronize, slot->used) == TENSOR_OK) return slot;
  tn_return_slot(gpu, slot);
  return NULL;
}

void tn_return_slot(tn_gpu *gpu, tn_slot *slot) {
  if (!slot) return;
  pthread_mutex_lock(&lock);
  staging *self = gpu->staging;
  slot->next = NULL;
  *(self->oldest ? &self->newest->next : &self->oldest) = slot;
  self->newest = slot;
  pthread_mutex_unlock(&lock);
}

void tn_free_slots(tn_gpu *gpu) {
  pthread_mutex_lock(&lock);
  staging *self = gpu->staging;
  tn_slot *idle = self ? self->oldest : NULL;
  for (; self && self->oldest; self->count--) self->oldest = self->oldest->next;
  pthread_mutex_unlock(&lock);
  for (tn_slot *next; idle; idle = next) next = idle->next, free_slot(idle);
}

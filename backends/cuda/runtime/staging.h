// Copies between the host and a GPU go piece by piece through slots of pinned memory. These functions are for a thread
// on which the device's context is current, and which has not entered the device, since they may wait.
#ifndef TENUTO_BACKENDS_CUDA_RUNTIME_STAGING_H
#define TENUTO_BACKENDS_CUDA_RUNTIME_STAGING_H

#include "backends/cuda/runtime/device.h"

enum { TN_SLOT_BYTES = 4 << 20 };

typedef struct tn_slot {
  struct tn_slot *next;
  char *host;
  CUdeviceptr device;  // where an upload waits for its turn. 0 until one has, or if there is no room.
  CUstream stream;     // that brings it there, shared by all slots
  CUevent used;        // the end of the last copy that was given from or to it
} tn_slot;

// A slot that no copy uses any more, for this thread alone. NULL with the error set.
tn_slot *tn_take_slot(tn_gpu *gpu);

// Its copies may still be queued. NULL is ignored.
void tn_return_slot(tn_gpu *gpu, tn_slot *slot);

// Frees the slots that no thread has. Unlike the others, it is for an entered device that has been waited for.
void tn_free_slots(tn_gpu *gpu);

#endif

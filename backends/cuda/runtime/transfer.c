// Copies to, from and between GPUs. The device is entered only to queue a piece, so a thread that waits for a copy
// holds up no other.
#include <stdlib.h>
#include <string.h>

#include "backends/cuda/runtime/faults.h"
#include "backends/cuda/runtime/primitives.h"
#include "backends/cuda/runtime/staging.h"

// The driver takes this much of pageable memory into its queue of commands, and does not wait.
enum { SMALL_BYTES = 64 << 10 };

static size_t piece_of(size_t bytes) { return bytes < TN_SLOT_BYTES ? bytes : TN_SLOT_BYTES; }

// The caller's memory may be pinned, and would then be read after the return.
static tensor_status upload_small(tensor_device_t device, char *to, const char *from, size_t bytes) {
  char *pageable = malloc(bytes);
  if (!pageable) return tn_fail(TENSOR_ERROR_MEMORY, "out of memory for a copy");
  memcpy(pageable, from, bytes);
  tn_gpu *gpu = tn_enter(device);
  tensor_status status =
      gpu ? tn_leave(gpu, TN_DRIVER(cuMemcpyHtoDAsync, (CUdeviceptr)to, pageable, bytes, gpu->own_stream))
          : tn_failure();
  free(pageable);
  return status;
}

// Earlier work may still use the destination. So the piece crosses the bus at once, beside that work, and only the
// short copy to its place takes its turn.
static tensor_status queue_upload(tn_gpu *gpu, tn_slot *slot, CUdeviceptr to, size_t bytes) {
  if (!slot->device && tn_nvidia.cuMemAlloc(&slot->device, TN_SLOT_BYTES) != CUDA_SUCCESS) slot->device = 0;
  if (slot->device) {
    TN_TRY(TN_DRIVER(cuMemcpyHtoDAsync, slot->device, slot->host, bytes, slot->stream));
    TN_TRY(TN_DRIVER(cuEventRecord, slot->used, slot->stream));
    TN_TRY(TN_DRIVER(cuStreamWaitEvent, gpu->own_stream, slot->used, 0));
    TN_TRY(TN_DRIVER(cuMemcpyDtoDAsync, to, slot->device, bytes, gpu->own_stream));
  } else {
    TN_TRY(TN_DRIVER(cuMemcpyHtoDAsync, to, slot->host, bytes, gpu->own_stream));
  }
  return TN_DRIVER(cuEventRecord, slot->used, gpu->own_stream);
}

static tensor_status upload(tn_gpu *gpu, char *to, const char *from, size_t bytes) {
  tensor_status status = TENSOR_OK;
  for (size_t done = 0; done < bytes && status == TENSOR_OK; done += TN_SLOT_BYTES) {
    tn_slot *slot = tn_take_slot(gpu);
    if (!slot) return tn_failure();
    memcpy(slot->host, from + done, piece_of(bytes - done));
    status = tn_enter(gpu->ordinal + 1)
                 ? tn_leave(gpu, queue_upload(gpu, slot, (CUdeviceptr)to + done, piece_of(bytes - done)))
                 : tn_failure();
    tn_return_slot(gpu, slot);
  }
  return status;
}

static tensor_status queue_download(tn_gpu *gpu, tn_slot **slot, const char *from, size_t bytes) {
  *slot = tn_take_slot(gpu);
  if (!*slot || !tn_enter(gpu->ordinal + 1)) return tn_failure();
  tensor_status status =
      TN_DRIVER(cuMemcpyDtoHAsync, (*slot)->host, (CUdeviceptr)from, piece_of(bytes), gpu->own_stream);
  return tn_leave(gpu, status == TENSOR_OK ? TN_DRIVER(cuEventRecord, (*slot)->used, gpu->own_stream) : status);
}

static tensor_status finish_download(tn_gpu *gpu, const tn_slot *slot, char *to, size_t bytes, bool is_first) {
  TN_TRY(TN_DRIVER(cuEventSynchronize, slot->used));
  if (is_first && tn_is_fault_raised(gpu)) {
    TN_TRY(tn_enter(gpu->ordinal + 1) ? tn_leave(gpu, tn_wait_and_report(gpu)) : tn_failure());
  }
  memcpy(to, slot->host, piece_of(bytes));
  return TENSOR_OK;
}

// While one piece comes, the piece before it is taken out of its slot.
static tensor_status download(tn_gpu *gpu, char *to, const char *from, size_t bytes) {
  tn_slot *coming = NULL;
  tensor_status status = queue_download(gpu, &coming, from, bytes);
  for (size_t done = 0; coming; done += TN_SLOT_BYTES) {
    tn_slot *slot = coming;
    size_t next = done + TN_SLOT_BYTES;
    coming = NULL;
    if (status == TENSOR_OK && next < bytes) status = queue_download(gpu, &coming, from + next, bytes - next);
    if (status == TENSOR_OK) status = finish_download(gpu, slot, to + done, bytes - done, done == 0);
    tn_return_slot(gpu, slot);
  }
  return status;
}

// Without it, the driver copies by way of the host. So a refusal is no error.
static void ask_for_peer_access(tn_gpu *gpu, const tn_gpu *peer) {
  if (gpu == peer || gpu->known_peers >> peer->ordinal & 1) return;
  gpu->known_peers |= 1ULL << peer->ordinal;
  CUdevice own, other;
  int can_reach = 0;
  if (tn_nvidia.cuDeviceGet(&own, gpu->ordinal) || tn_nvidia.cuDeviceGet(&other, peer->ordinal)) return;
  tn_nvidia.cuDeviceCanAccessPeer(&can_reach, own, other);
  if (can_reach) tn_nvidia.cuCtxEnablePeerAccess(peer->context, 0);
}

// Has the stream of `waiting` wait for what that of `other` has been given so far. One lock is held at a time; if
// another thread records the event again meanwhile, the wait only covers more.
static tensor_status order_after(tensor_device_t waiting, tensor_device_t other) {
  tn_gpu *first = tn_enter(other);
  if (!first) return tn_failure();
  TN_TRY(tn_leave(first, TN_DRIVER(cuEventRecord, first->reached, first->own_stream)));
  tn_gpu *second = tn_enter(waiting);
  return second ? tn_leave(second, TN_DRIVER(cuStreamWaitEvent, second->own_stream, first->reached, 0)) : tn_failure();
}

static tensor_status between_gpus(const tn_tensor *to, const tn_tensor *from, size_t bytes) {
  TN_TRY(order_after(tn_device(to), tn_device(from)));
  tn_gpu *source = tn_gpu_of(tn_device(from)), *target = source ? tn_enter(tn_device(to)) : NULL;
  if (!target) return tn_failure();
  ask_for_peer_access(target, source);
  TN_TRY(tn_leave(target, tn_inherit_fault(target, source)
                              ?: TN_DRIVER(cuMemcpyPeerAsync, (CUdeviceptr)tn_data(to), target->context,
                                           (CUdeviceptr)tn_data(from), source->context, bytes, target->own_stream)));
  // The source must not be written to or reused before the copy has read it.
  return order_after(tn_device(from), tn_device(to));
}

tensor_status tn_cuda_transfer(const tn_tensor *to, const tn_tensor *from) {
  size_t bytes = (size_t)(to->layout.count * tn_item_bytes(to->dtype));
  bool is_upload = tn_device(from) == TENSOR_CPU;
  if (!is_upload && tn_device(to) != TENSOR_CPU) return between_gpus(to, from, bytes);
  if (is_upload && bytes <= SMALL_BYTES) return upload_small(tn_device(to), tn_data(to), tn_data(from), bytes);
  tn_gpu *gpu = tn_gpu_of(tn_device(is_upload ? to : from));
  if (!gpu) return tn_failure();
  TN_TRY(TN_DRIVER(cuCtxPushCurrent, gpu->context));
  tensor_status status = (is_upload ? upload : download)(gpu, tn_data(to), tn_data(from), bytes);
  tn_pop_context();
  return status;
}

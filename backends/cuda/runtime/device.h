// A GPU, and what the plug-in keeps for it. All its work goes to one stream, in its primary context, which other
// libraries in the process share.
#ifndef TENUTO_BACKENDS_CUDA_RUNTIME_DEVICE_H
#define TENUTO_BACKENDS_CUDA_RUNTIME_DEVICE_H

#include <pthread.h>

#include "backends/cuda/runtime/libraries.h"
#include "core/base/memory.h"
#include "core/base/size_classes.h"
#include "core/kernels/backend.h"

enum { TN_KERNEL_BUCKETS = 1024 };

typedef struct {
  int ordinal, architecture, multiprocessors;
  int shared_bytes;  // the most that a block can have
  int target;        // the architecture that kernels are compiled for
  CUcontext context;
  CUstream own_stream;               // for waits and transfers: a driver of kernels asks tn_stream
  _Atomic(struct tn_fault *) fault;  // NULL until a kernel needs it

  pthread_mutex_t lock;  // held by whoever has entered; guards the fields down to the next lock
  struct tn_listed_kernel *kernels[TN_KERNEL_BUCKETS];
  _Atomic(struct tn_listed_kernel *) wanted_kernels;
  CUstream capturing_stream;  // NULL until a library's work is recorded
  int64_t graph_epoch;        // what was recorded in an earlier one is not launched again
  cublasHandle_t cublas;
  CUstream cublas_stream;  // NULL until the handle is ready
  void *workspace;         // of cuBLAS and cuBLASLt
  size_t workspace_bytes;
  struct tn_cublaslt *cublaslt;
  cusolverDnHandle_t cusolver;
  cusolverDnParams_t cusolver_parameters;  // made once its stream is set
  CUevent reached;                         // for another stream to wait on
  uint64_t known_peers;                    // by ordinal, whether or not they can be reached
  struct tn_staging *staging;              // has a lock of its own

  pthread_mutex_t blocks_lock;
  tn_vector free_blocks[TN_SIZE_CLASSES];
} tn_gpu;

// How many there are, or 0 with the error set.
int32_t tn_gpu_count(void);

// Starts the device on first use. NULL, with the reason, if it cannot be used.
tn_gpu *tn_gpu_of(tensor_device_t device);

// Whether this process is the child of one that had started CUDA.
bool tn_is_forked(void);

// Takes the device's lock and makes its context current, or returns NULL with the error set. A thread may enter the
// device that it is in again, but no other.
tn_gpu *tn_enter(tensor_device_t device);

// Undoes tn_enter, and returns `status`.
tensor_status tn_leave(tn_gpu *gpu, tensor_status status);

static inline void tn_pop_context(void) {
  CUcontext popped;
  tn_nvidia.cuCtxPopCurrent(&popped);
}

// ---- What a driver of kernels has to know about graphs ----
//
// A step of a compiled function is recorded, and called again only when its addresses or its numbers on the CPU change.
// So a driver passes numbers by value, keeps no count of its own, and takes its scratch from tn_take_block.

// The stream for the next call of a library, which may be another each time.
CUstream tn_stream(tn_gpu *gpu);

// For work that cannot be repeated without the host, since it waits or uses the host's memory: the rest of the step is
// queued at once, behind all that came before it.
void tn_stop_recording(void);

// Comes before the wait with which a plan is destroyed, or anything else that recorded work may use.
void tn_forget_graphs(tn_gpu *gpu);

tensor_status tn_cuda_synchronize(tensor_device_t device);
void tn_cuda_wait(tensor_device_t device);

#endif
